package a2a_test

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// step is one step of the script in a message's metadata. The player here and testdata/python/server.py play it.
type step struct {
	// Refuse and Reply are a whole script: an error, or a message of Parts and Metadata. Neither makes a task.
	Refuse string
	Reply  bool
	// Gate waits for a POST to /gates/{name}.
	Gate string
	// Crash is the error with which the agent stops in the middle of its task. Only the Python one plays it.
	Crash string
	// Echo adds an artifact with all that the server was sent.
	Echo bool
	// State is that of a status update, with Metadata and a message of Parts.
	State    a2a.TaskState
	Parts    a2a.ContentParts
	Metadata map[string]any

	Artifact          *a2a.Artifact
	Append, LastChunk bool
}

// player is an agent on the official Go SDK.
type player struct {
	gates, firstWords sync.Map
}

func (p *player) gate(name string) chan struct{} {
	gate, _ := p.gates.LoadOrStore(name, make(chan struct{}))
	return gate.(chan struct{})
}

// sentKey holds, in a request's metadata, what an executor of this SDK is not told.
const sentKey = "sent"

func (p *player) Before(
	ctx context.Context, call *a2asrv.CallContext, req *a2asrv.Request,
) (context.Context, any, error) {
	if send, ok := req.Payload.(*a2a.SendMessageRequest); ok {
		sent := map[string]any{"requestMetadata": jsontext.Raw(send.Metadata)}
		sent["headerExtensions"] = strings.FieldsFunc(strings.Join(call.Extensions().RequestedURIs(), ","),
			func(r rune) bool { return r == ',' || r == ' ' })
		if send.Config != nil && len(send.Config.AcceptedOutputModes) > 0 {
			sent["acceptedOutputModes"] = send.Config.AcceptedOutputModes
		}
		send.Metadata = map[string]any{sentKey: string(jsontext.Raw(sent))}
	}
	return ctx, nil, nil
}

func (p *player) After(context.Context, *a2asrv.CallContext, *a2asrv.Response) error { return nil }

func (p *player) Execute(ctx context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		var script []step
		if err := json.Unmarshal(jsontext.Raw(ec.Message.Metadata["script"]), &script); err != nil {
			yield(nil, err)
			return
		}
		switch first := script[0]; {
		case first.Refuse != "":
			yield(nil, a2a.NewError(a2a.ErrUnsupportedContentType, first.Refuse))
			return
		case first.Reply:
			reply := a2a.NewMessage(a2a.MessageRoleAgent, first.Parts...)
			reply.ContextID, reply.Metadata = ec.ContextID, first.Metadata
			yield(reply, nil)
			return
		case ec.StoredTask == nil:
			p.firstWords.Store(ec.TaskID, ec.Message.Parts[0].Text())
			yield(a2a.NewSubmittedTask(ec, ec.Message), nil)
		}
		for _, next := range script {
			if next.Gate == "" && !yield(p.event(ec, next), nil) {
				return
			}
			if next.Gate != "" {
				select {
				case <-p.gate(next.Gate):
				case <-ctx.Done():
					return
				}
			}
		}
	}
}

func (p *player) event(ec *a2asrv.ExecutorContext, s step) a2a.Event {
	if s.Echo {
		s.Artifact = p.echo(ec)
	}
	if s.Artifact != nil {
		return &a2a.TaskArtifactUpdateEvent{
			TaskID: ec.TaskID, ContextID: ec.ContextID,
			Artifact: s.Artifact, Append: s.Append, LastChunk: s.LastChunk, Metadata: s.Metadata,
		}
	}
	update := a2a.NewStatusUpdateEvent(ec, s.State, nil)
	if s.Parts != nil {
		update.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, ec, s.Parts...)
	}
	update.Metadata = s.Metadata
	return update
}

func (p *player) echo(ec *a2asrv.ExecutorContext) *a2a.Artifact {
	var references []any
	for _, id := range ec.Message.ReferenceTasks {
		words, _ := p.firstWords.LoadOrStore(id, string(id))
		references = append(references, words)
	}
	seen := map[string]any{
		"messageMetadata":   ec.Message.Metadata,
		"messageExtensions": ec.Message.Extensions,
		"referenceTasks":    references,
	}
	_ = json.Unmarshal([]byte(ec.Metadata[sentKey].(string)), &seen)
	var plain map[string]any // The SDK stores only plain values.
	_ = json.Unmarshal(jsontext.Raw(seen), &plain)
	return &a2a.Artifact{ID: "echo", Parts: append(slices.Clone(ec.Message.Parts), a2a.NewDataPart(plain))}
}

func (p *player) Cancel(_ context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(ec, a2a.TaskStateCanceled, nil), nil)
	}
}

// startPlayer serves a player in one dialect, at the paths that the one in Python has.
func startPlayer(t *testing.T, d dialect) string {
	p := &player{}
	anyone := func(context.Context) (string, error) { return "anyone", nil }
	tasks := taskstore.NewInMemory(&taskstore.InMemoryStoreConfig{Authenticator: anyone})
	handler := a2asrv.NewHandler(p, a2asrv.WithCallInterceptors(p), a2asrv.WithTaskStore(tasks))
	rpc, rest := a2asrv.NewJSONRPCHandler(handler), a2asrv.NewRESTHandler(handler)
	if d.version == a2av0.Version {
		rpc, rest = a2av0.NewJSONRPCHandler(handler), a2av0.NewRESTHandler(handler)
	}
	mux := http.NewServeMux()
	mux.Handle("/rpc", rpc)
	mux.Handle("/rest/", http.StripPrefix("/rest", rest))
	mux.HandleFunc(
		"POST /gates/{name}",
		func(_ http.ResponseWriter, r *http.Request) { close(p.gate(r.PathValue("name"))) },
	)
	return listen(t, mux.ServeHTTP)
}
