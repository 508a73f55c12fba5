package adapter

import (
	"context"
	"io"
	"iter"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	oldtypes "github.com/a2aproject/a2a-go/a2a"
	oldserver "github.com/a2aproject/a2a-go/a2asrv"
	"github.com/a2aproject/a2a-go/a2asrv/eventqueue"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// travelAgent does what the text of a message says.
func travelAgent(ctx context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		say := func(state a2a.TaskState, text string) {
			yield(a2a.NewStatusUpdateEvent(ec, state, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))), nil)
		}
		text := ec.Message.Parts[0].Text()
		if ec.StoredTask == nil && !yield(a2a.NewSubmittedTask(ec, ec.Message), nil) {
			return
		}
		switch {
		case ec.StoredTask != nil:
			booked := a2a.NewTextPart("booked " + text + " for " + ec.Message.ID)
			if yield(a2a.NewArtifactEvent(ec, booked, ec.Message.Parts[1]), nil) {
				say(a2a.TaskStateCompleted, "done")
			}
		case text == "book":
			say(a2a.TaskStateInputRequired, "Where to?")
		case text == "wait":
			say(a2a.TaskStateWorking, "searching")
			<-ctx.Done()
		default:
			say(a2a.TaskStateFailed, "sold out")
		}
	}
}

type cancellable struct{ a2asrv.AgentExecutor }

func (cancellable) Cancel(_ context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(ec, a2a.TaskStateCanceled, nil), nil)
	}
}

// oldTravelAgent books as travelAgent does, on the 0.3 release of the SDK.
type oldTravelAgent struct{ oldserver.AgentExecutor }

func (oldTravelAgent) Execute(ctx context.Context, rc *oldserver.RequestContext, q eventqueue.Queue) error {
	status := oldtypes.NewStatusUpdateEvent(rc, oldtypes.TaskStateInputRequired,
		oldtypes.NewMessage(oldtypes.MessageRoleAgent, oldtypes.TextPart{Text: "Where to?"}))
	if rc.StoredTask != nil {
		text := "booked " + rc.Message.Parts[0].(oldtypes.TextPart).Text + " for " + rc.Message.ID
		artifact := oldtypes.NewArtifactEvent(rc, oldtypes.TextPart{Text: text}, rc.Message.Parts[1])
		if err := q.Write(ctx, artifact); err != nil {
			return err
		}
		status = oldtypes.NewStatusUpdateEvent(rc, oldtypes.TaskStateCompleted, nil)
	}
	status.Final = true
	return q.Write(ctx, status)
}

func startA2A(t *testing.T, dialect string) string {
	mux := http.NewServeMux()
	url := serve(t, mux.ServeHTTP)
	mountA2A(mux, url, dialect, travelAgent)
	return url
}

func mountA2A(mux *http.ServeMux, url, dialect string, agent a2asrv.AgentExecutorFunc) {
	binding := a2a.TransportProtocolJSONRPC
	if strings.Contains(dialect, "REST") {
		binding = a2a.TransportProtocolHTTPJSON
	}
	card := &a2a.AgentCard{
		Name: "Travel", Description: "Books trips", DefaultInputModes: []string{"text/plain", "application/json"},
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url+"/api/", binding)},
		Skills:              []a2a.AgentSkill{{ID: "book", Examples: []string{"a flight to Paris"}}, {ID: "change"}},
		Capabilities:        a2a.AgentCapabilities{Streaming: true},
	}
	if strings.HasPrefix(dialect, "1.0") {
		mux.Handle(cardPath, a2asrv.NewStaticAgentCardHandler(card))
	} else {
		mux.Handle(cardPath, oldserver.NewStaticAgentCardHandler(&oldtypes.AgentCard{
			Name: card.Name, Description: card.Description, DefaultInputModes: card.DefaultInputModes,
			URL: url + "/api/", PreferredTransport: oldtypes.TransportProtocol(binding), ProtocolVersion: "0.3.0",
			Skills:       []oldtypes.AgentSkill{{ID: "book", Examples: card.Skills[0].Examples}, {ID: "change"}},
			Capabilities: oldtypes.AgentCapabilities{Streaming: true},
		}))
	}
	handler := a2asrv.NewHandler(cancellable{agent})
	mux.Handle("/api/", http.StripPrefix("/api", map[string]http.Handler{
		"1.0 JSON-RPC": a2asrv.NewJSONRPCHandler(handler), "1.0 REST": a2asrv.NewRESTHandler(handler),
		"0.3 JSON-RPC": a2av0.NewJSONRPCHandler(handler), "0.3 REST": a2av0.NewRESTHandler(handler),
		"0.3 SDK": oldserver.NewJSONRPCHandler(oldserver.NewHandler(oldTravelAgent{})),
	}[dialect]))
}

var dialects = []string{"1.0 JSON-RPC", "1.0 REST", "0.3 JSON-RPC", "0.3 REST"}

func TestA2ARegistersByURLAndCompletesTwoTurns(t *testing.T) {
	for _, dialect := range append([]string{"0.3 SDK"}, dialects...) {
		t.Run(dialect, func(t *testing.T) {
			set, call := New(options()), work(protocol.FormatA2A, startA2A(t, dialect))
			for _, path := range []string{"", "/", cardPath, "/api/"} {
				endpoint := call.Agent.Endpoint + path
				bare := protocol.Registration{ID: "own", Format: protocol.FormatA2A, Endpoint: endpoint}
				agent, err := set.Describe(t.Context(), bare)
				require.NoError(t, err, path)
				assert.Equal(t, protocol.Registration{
					ID: "own", Format: protocol.FormatA2A, Endpoint: call.Agent.Endpoint + path,
					Description:  "Books trips",
					Capabilities: []string{"book", "change"}, MainCapability: "book",
					Examples: map[string][]string{"book": {"a flight to Paris"}},
				}, agent)
			}

			call.Envelope.Payload = []byte(`"book"`)
			first := mustReply(t, set, call)
			assert.JSONEq(t, `{"status":"input_required","question":"Where to?"}`, string(first.Envelope.Payload))
			assert.False(t, first.Opaque || first.Poll)

			call.Remote = first.Remote
			call.Envelope.MsgID, call.Envelope.Payload = "m2", []byte(`{"question":"Paris","seats":2}`)
			second := mustReply(t, New(options()), call) // another instance of the router
			assert.JSONEq(
				t,
				`{"answer":"booked Paris for `+messageID(call.Envelope, "")+`","question":"Paris","seats":2}`,
				string(second.Envelope.Payload),
			)
			assert.True(t, second.Opaque)
			assert.Equal(t, first.Remote, second.Remote)

			for _, call.Purpose = range []delivery.Purpose{delivery.Probe, delivery.Cancel} {
				mustReply(t, set, call)
			}
		})
	}
}

func TestA2ANewTaskGoesOnInTheContextOfTheLastTurn(t *testing.T) {
	for _, dialect := range dialects {
		t.Run(dialect, func(t *testing.T) {
			set, call := New(options()), work(protocol.FormatA2A, startA2A(t, dialect))
			call.Envelope.Payload = []byte(`"book"`)
			call.Conversation.Remote = mustReply(t, set, call).Remote

			call.Envelope.MsgID = "m2"
			first, second := readRemote(call.Conversation.Remote), readRemote(mustReply(t, set, call).Remote)
			require.NotEmpty(t, first.Context)
			assert.Equal(t, first.Context, second.Context)
			assert.NotEqual(t, first.Task, second.Task)
		})
	}
}

func TestA2ALongTaskIsPolledAndCancelled(t *testing.T) {
	for _, dialect := range dialects {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			set, call := New(options()), work(protocol.FormatA2A, startA2A(t, dialect))
			set.a2a.pollWindow = 0
			call.Envelope.Payload = []byte(`{"question":"wait"}`)
			reply := mustReply(t, set, call)
			call.Purpose, call.Remote = delivery.Poll, reply.Remote
			for _, reply := range []delivery.Reply{reply, mustReply(t, set, call)} {
				assert.Equal(t, "running", gjson.GetBytes(reply.Envelope.Payload, "status").Str)
				assert.True(t, reply.Poll && !reply.Opaque)
			}

			call.Purpose = delivery.Cancel
			mustReply(t, set, call)
			call.Purpose = delivery.Poll
			assert.Equal(t, protocol.CodeTaskCancelled, mustReply(t, set, call).Envelope.Failure().Code)

			reply = mustReply(t, New(options()), work(protocol.FormatA2A, call.Agent.Endpoint))
			assert.Equal(t, protocol.TypeError, reply.Envelope.MsgType)
			soldOut := &protocol.Error{Code: protocol.CodeExecutionFailed, Message: "sold out"}
			assert.Equal(t, soldOut, reply.Envelope.Failure())
		})
	}
}

func TestA2AKeepsNumbersExactAndCredentialsAtHome(t *testing.T) {
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization")+r.Header.Get("Webhook-Signature"))
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, `{"result":{"message":`+gjson.GetBytes(body, "params.message").Raw+`}}`)
	})
	var fetches atomic.Int32
	call := work(protocol.FormatA2A, serve(t, func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		assert.Equal(t, "Bearer key", r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, `{"url":"`+elsewhere+`","defaultInputModes":["application/json"]}`)
	}))
	call.Agent.Headers, call.Secrets = map[string]string{"Authorization": "Bearer key"}, []string{"whsec_c2VjcmV0"}
	call.Envelope.Payload = []byte(`{"id":9007199254740993,"price":1.10}`)

	set := New(options())
	for range 2 {
		assert.Equal(t, call.Envelope.Payload, mustReply(t, set, call).Envelope.Payload)
	}
	assert.EqualValues(t, 1, fetches.Load())
	set.a2a.now = func() time.Time { return time.Now().Add(2 * serviceLifetime) }
	mustReply(t, set, call)
	assert.EqualValues(t, 2, fetches.Load())
}

func TestA2AUnusableCards(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"there is none":    http.NotFound,
		"HTML":             respond(200, "<html></html>"),
		"offers no":        respond(200, `{"url":"host:1","preferredTransport":"GRPC"}`),
		"its url: the add": respond(200, `{"url":"ftp://agent.example"}`),
	} {
		set, call := New(options()), work(protocol.FormatA2A, serve(t, handler))
		_, err := set.Describe(t.Context(), call.Agent)
		assert.ErrorContains(t, err, cause)
		assert.True(t, mustFail(t.Context(), t, set, call).Untouched)
	}
}

func TestA2AAnswerToASendMayRepeatTheMessageBeyondTheSizeLimit(t *testing.T) {
	text := strings.Repeat("a", 600<<10)
	parts := `[{"parts":[{"text":"` + text + `"}]}]`
	for _, tc := range []struct {
		rest string
		want protocol.Code
	}{
		{`"history":` + parts, ""},
		{`"metadata":{"more":` + parts + `}`, protocol.CodeInvalidResponse},
	} {
		task := `{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":` + parts + `,` + tc.rest + `}`
		answer := respond(200, `{"result":{"task":`+task+`}}`)
		call, _ := serverOf(t, `{}`, map[string]http.HandlerFunc{"SendMessage": answer})
		call.Envelope.Payload = []byte(`"` + text + `"`)
		reply, err := New(options()).Call(t.Context(), call)
		if tc.want != "" {
			assert.Equal(t, tc.want, protocol.CodeOf(err))
			continue
		}
		require.NoError(t, err)
		assert.Len(t, gjson.GetBytes(reply.Envelope.Payload, "answer").Str, len(text))
	}
}

func TestA2AResults(t *testing.T) {
	asking := func(id string) string {
		return `"status":{"state":"input-required","message":{"messageId":"` + id +
			`","parts":[{"text":"Which?"},{"data":{"status":"open"}}]}}`
	}
	for want, task := range map[string]string{
		"": asking("answered"),
		`{"answer":"Tomorrow."}`: `"status":{"state":"completed"},"artifacts":[{"parts":[` +
			`{"text":"Hmm.","metadata":{"adk_thought":true}},{"text":"Tomorrow.","metadata":{"adk_thought":false}}]}]`,
		`{"files":[{"kind":"file","file":{"name":"f","mimeType":"a/b","bytes":"AA=="},` +
			`"name":"f","media_type":"a/b","data":"AA=="}]}`: `"status":{"state":"completed"},` +
			`"artifacts":[{"parts":[{"kind":"file","file":{"name":"f","mimeType":"a/b","bytes":"AA=="}}]}]`,
		`{"status":"input_required","question":"Which?","data":[{"status":"open"}]}`: asking("new"),
		`{"answer":"hello\n\nbye"}`: `"status":{"state":"completed"},` +
			`"artifacts":[{"parts":[{"text":"hel"},{"text":"lo"}]},{"parts":[{"text":"bye"}]}]`,
		`{"data":[1,2],"files":[{"url":"u"}]}`: `"status":{"state":"completed"},` +
			`"artifacts":[{"parts":[{"data":1},{"data":2},{"url":"u"}]}]`,
		`{"answer":"said"}`: `"status":{"state":"completed"},` +
			`"history":[{"role":"user"},{"role":"agent","parts":[{"text":"said"}]}]`,
	} {
		set, call := agentOf(t, protocol.FormatA2A, respond(200, `{"result":{"id":"t",`+task+`}}`))
		call.Purpose, call.Remote = delivery.Poll, `{"task":"t","asked":"answered"}`
		if reply := mustReply(t, set, call); want == "" {
			assert.Nil(t, reply.Envelope, "the poll has found nothing new")
		} else {
			assert.JSONEq(t, want, string(reply.Envelope.Payload))
			assert.Contains(t, string(reply.Envelope.RawPayload), task)
		}
	}
}
