// Package e2e tests the router from outside: over HTTP, with real agents on loopback.
//
// Most tests run the router of `reach serve` (see serveRouter). Those that need several instances,
// an outage, a queue producer, the passing of time or an exact count of deliveries run a cluster on a
// store in memory (see clusterRouter).
package e2e
