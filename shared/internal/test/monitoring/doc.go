// Package monitoring tests the metrics and the spans of reach serve. scripts/test-telemetry runs those that need a
// real Prometheus or a real OTLP receiver.
package monitoring
