// Package monitoring tests the metrics and the spans of reach serve. scripts/test-telemetry runs these tests with a
// real Prometheus and a real OTLP receiver.
package monitoring
