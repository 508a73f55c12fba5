// Package simulation holds only tests. They run several routers on virtual time, inject faults at
// every store and queue call, and check the delivery guarantee.
//
// By default they run a few fixed seeds. scripts/simulate runs many, and this runs one:
//
//	go test ./shared/internal/test/simulation -tasks 100000 -seed 7
//
// The seed fixes the workload and the stream of faults. Go's scheduler still chooses the order of
// simultaneous steps, so a failure may not repeat, and it prints the task's whole record.
package simulation
