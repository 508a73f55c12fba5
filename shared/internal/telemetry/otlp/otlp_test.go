package otlp

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
)

func TestAWrongSettingIsNamedWithoutItsSecret(t *testing.T) {
	for _, c := range []struct{ option, value, want string }{
		{"ENDPOINT", "localhost:4318", "must be a URL such as"},
		{"TRACES_ENDPOINT", "https://ann:secret@otel.test", "credentials go in"},
		{"ENDPOINT", "https://otel.test?key=secret", "credentials go in"},
		{"PROTOCOL", "grpc", "port 4318"},
		{"TRACES_PROTOCOL", "http", "http/protobuf or http/json"},
		{"HEADERS", "Authorization: Bearer secret", "name=value"},
		{"HEADERS", "Authorization: Basic secret==", "name=value"},
		{"HEADERS", "key=secret%", "%25"},
		{"TIMEOUT", "10s", "milliseconds"},
	} {
		env := map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": " http://otel.test\r"}
		getenv := func(name string) string { return env[name] }
		assert.Equal(t, Settings{On: true}, ReadSettings(getenv))

		env["OTEL_EXPORTER_OTLP_"+c.option] = c.value
		fault := ReadSettings(getenv).Fault
		if assert.ErrorContains(t, fault, "OTEL_EXPORTER_OTLP_"+c.option+" must") {
			assert.ErrorContains(t, fault, c.want)
			assert.NotContains(t, fault.Error(), "secret")
		}
	}
}

// slowReceiver takes its time over each export, and then passes the spans on.
type slowReceiver struct {
	wait func()
	got  chan sdktrace.ReadOnlySpan
}

func (r *slowReceiver) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	r.wait()
	for _, span := range spans {
		r.got <- span
	}
	return nil
}

func (*slowReceiver) Shutdown(context.Context) error { return nil }

func TestFlushWaitsForAReceiverButNotAgainForOneThatIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const patience, quick = time.Second, 20 * time.Millisecond
		soon := func() { time.Sleep(quick) }
		receiver := &slowReceiver{wait: soon, got: make(chan sdktrace.ReadOnlySpan, 10)}
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(receiver))
		e := &Exporter{provider: provider, tracer: provider.Tracer(""), log: slog.New(slog.DiscardHandler)}
		defer e.Close(t.Context())
		invoke := func() (delay time.Duration) {
			began := time.Now()
			e.Finished(
				telemetry.Finished{Hop: telemetry.Hop{Span: task.SpanIDs{Sampled: true}, Agent: "not \xff UTF-8"}},
			)
			e.Flush(patience)
			return time.Since(began)
		}

		assert.Equal(t, quick, invoke())
		assert.Len(t, receiver.got, 1)
		assert.Equal(t, "not \uFFFD UTF-8", (<-receiver.got).Attributes()[0].Value.AsString())

		back := make(chan struct{})
		receiver.wait = func() { <-back }
		assert.Equal(t, patience, invoke())
		assert.Zero(t, invoke())

		close(back)
		synctest.Wait()
		receiver.wait = soon
		assert.Equal(t, quick, invoke())
		assert.Len(t, receiver.got, 3, "the spans that had to wait are not lost")
	})
}
