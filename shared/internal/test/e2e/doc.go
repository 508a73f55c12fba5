// Package e2e tests the router from outside: over HTTP, with real agents on loopback.
//
// Most tests run the router of `reach serve` (see serveRouter). Those that need several instances,
// an outage, a queue producer or the passing of time run a cluster on a store in memory.
package e2e
