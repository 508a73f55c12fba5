// Package examples runs what is in examples/ against a router. scripts/test-examples runs its tests.
package examples
