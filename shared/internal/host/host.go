// Package host is what every Lambda function starts from: its settings, and a router on DynamoDB,
// S3 and SQS. Its subpackages adapt one kind of event or service each, so that a binary links only its own.
package host

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/awscall"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings/bedrock"
	"github.com/agent-reach/agent-reach/shared/internal/queue/sqsqueue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/store/dynamostore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/emf"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/otlp"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/xraytrace"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// shutdownTime is within the half second that Lambda leaves between SIGTERM and SIGKILL.
const shutdownTime = 400 * time.Millisecond

// exportTime bounds what sending its spans adds to an invocation. It leaves time for a new TLS connection.
const exportTime = 500 * time.Millisecond

// Host is one instance of a function.
type Host struct {
	Settings
	Log     *slog.Logger
	Store   *dynamostore.Store
	Queue   *sqsqueue.Queue
	Sockets *awscall.Sockets
	Router  *service.Services
	// spans is nil unless they are exported.
	spans *otlp.Exporter
}

// New builds a Host. It makes no call to AWS.
func New(s Settings, log *slog.Logger) *Host {
	s.AWS = xraytrace.Instrument(s.AWS)
	var sampler tracing.Sampler
	spans := otlp.Start(s.OTLP, log)
	if spans != nil {
		log, sampler = telemetry.WithObserver(log, spans), spans
	}
	h := &Host{
		Settings: s, Log: log, Store: dynamostore.New(s.AWS, s.Table, s.Bucket, time.Now),
		Queue: sqsqueue.New(s.AWS, s.Queues), Sockets: awscall.NewSockets(s.AWS, s.SocketURL), spans: spans,
	}
	h.Router = service.New(service.Options{
		Store: h.Store, Queue: h.Queue, Tracer: xraytrace.Tracer{}, Log: log, SyncBudget: s.SyncBudget,
		ConsumerInstances: s.DispatchConcurrency, BufferedStreams: !s.Streaming, Sampler: sampler,
		Agents: adapter.New(adapter.Options{
			Policy: s.Policy, Lambda: awscall.NewLambda(s.AWS), Queues: h.Queue, Sockets: h.Sockets,
			AllowedARNs: s.AllowedARNs, OwnQueues: slices.Collect(maps.Values(s.Queues)),
		}),
		Embedders: map[string]embeddings.Embedder{
			"openai":  tracedEmbedder{"Embeddings", embeddings.NewOpenAI(s.Policy.Client())},
			"bedrock": tracedEmbedder{"Bedrock", bedrock.New(s.AWS)},
		},
	})
	return h
}

// Handler handles one event.
type Handler[Event, Answer any] = func(context.Context, Event) (Answer, error)

// Run reads the settings, builds a function's handler and serves it until Lambda ends the instance.
func Run[Event, Answer any](newHandler func(*Host) Handler[Event, Answer]) {
	postponeFirstGC()
	lines := slog.NewJSONHandler(os.Stdout, nil)
	settings, err := ReadSettings(os.Getenv)
	if err != nil {
		// Each invocation gets the error. If the process exited, a caller would not learn why.
		slog.New(lines).Error("the function cannot start", "error", err)
		lambda.Start(func() error { return err })
		return
	}
	go warmUp[Event, Answer](settings)
	log := slog.New(emf.NewHandler(lines, settings.Stack))
	slog.SetDefault(log)
	host := New(settings, log)
	handle := newHandler(host)
	lambda.StartHandlerFunc(func(ctx context.Context, event Event) (Answer, error) {
		header, _ := ctx.Value("x-amzn-trace-id").(string)
		answer, err := handle(tracing.WithOrigin(ctx, tracing.Origin{XRay: tracing.ParseXRay(header)}), event)
		// The work of a streamed answer has only begun. Its handler sends the spans when that is done.
		if host.spans != nil && !isStream(answer) {
			host.SendSpans()
		}
		return answer, err
	}, lambda.WithEnableSIGTERM(host.flush, func() { os.Exit(0) }))
}

func isStream(answer any) bool {
	_, reads := answer.(io.Reader)
	return reads
}

// SendSpans exports the spans of an invocation. It must be the last step, since Lambda then freezes the instance.
func (h *Host) SendSpans() {
	if h.spans != nil {
		h.spans.Flush(exportTime)
	}
}

// Exit ends the instance in the middle of an invocation. Lambda starts another for the next one.
func (h *Host) Exit(reason string) {
	h.Log.Warn("the instance ends itself", "reason", reason)
	h.flush()
	os.Exit(1)
}

// flush writes the last rule counts, unrouted phrases and spans at shutdown, when no later request can do it.
func (h *Host) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	if err := h.Router.Flush(ctx); err != nil {
		h.Log.Warn("the last rule counts or unrouted phrases are lost", "error", err)
	}
	if h.spans != nil {
		h.spans.Close(ctx)
	}
}

// tracedEmbedder records embedding calls as X-Ray subsegments. They use no SDK client that would do so.
type tracedEmbedder struct {
	name string
	next embeddings.Embedder
}

func (t tracedEmbedder) Embed(ctx context.Context, cfg protocol.Embeddings, texts []string) ([][]float32, error) {
	_, end := xraytrace.Tracer{}.Call(ctx, t.name)
	vectors, err := t.next.Embed(ctx, cfg, texts)
	end(err)
	return vectors, err
}
