package a2a_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const pollInterval = 10 * time.Millisecond

// These are steps of scripts.
const (
	working   = `{"state":"TASK_STATE_WORKING","parts":[{"text":"On it"}],"metadata":{"step":1}}`
	completed = `{"state":"TASK_STATE_COMPLETED"}`
	gate      = `{"gate":"GATE"}`
	echo      = `{"echo":true}`
	draft     = `{"artifact":{"artifactId":"draft","name":"Draft","parts":[{"text":"Dear "}]}}`
	moreDraft = `{"artifact":{"artifactId":"draft","parts":[{"text":"Ann"}]},"append":true,"lastChunk":true}`
	manyParts = `[{"text":"Hmm.","metadata":{"adk_thought":true}},{"text":"one"},{"data":{"n":1}},{"text":"two"},
		{"raw":"AAEC/w==","filename":"a.bin","mediaType":"application/octet-stream"},
		{"url":"https://files.test/b.png","filename":"b.png","mediaType":"image/png","metadata":{"k":"v"}}]`
	report = `{"artifact":{"artifactId":"report","name":"Report","description":"All of it","parts":` + manyParts + `,
		"metadata":{"pages":2},"extensions":["https://ext.test/a"]},"metadata":{"chunk":1}}`
)

func script(steps ...string) string { return "[" + strings.Join(steps, ",") + "]" }

func saying(state a2a.TaskState) string {
	return fmt.Sprintf(`{"state":%q,"parts":[{"text":"Why"},{"data":{"code":7}},{"text":"not"}]}`, state)
}

var hello = a2a.NewTextPart("hello")

// sendAndGet is the scenario of one message.
func sendAndGet(steps ...string) func(*session) {
	return func(s *session) { s.get(s.send(s.message(script(steps...), hello)).TaskID, nil) }
}

// scenario is what a client does. Its transcript must contain shows, so that two equal failures do not pass.
type scenario struct {
	shows string
	play  func(*session)
}

var scenarios = map[string]scenario{
	"named artifacts": {"AAEC/w==", sendAndGet(working, report, draft, moreDraft, completed)},
	"only a status":   {"Why", sendAndGet(saying(a2a.TaskStateCompleted))},
	"failed":          {"STATE_FAILED", sendAndGet(report, saying(a2a.TaskStateFailed))},
	"rejected":        {"STATE_REJECTED", sendAndGet(draft, saying(a2a.TaskStateRejected))},
	"only a message": {"AAEC/w==", func(s *session) {
		reply := script(`{"reply":true,"metadata":{"mood":"fine"},"parts":` + manyParts + `}`)
		s.send(s.message(reply, hello))
		s.note(s.client.SendMessage(s.ctx, &a2a.SendMessageRequest{Message: s.message(reply, hello), Config: atOnce}))
	}},
	"an error": {"no videos", func(s *session) { s.send(s.message(script(`{"refuse":"no videos"}`), hello)) }},
	"a crash": {"On it", func(s *session) {
		// Without a stream the router polls and finds a failed task, where a direct send may give an error.
		s.streams = true
		s.send(s.message(script(working, `{"crash":"out of memory"}`), hello))
	}},
	"a reference": {`"referenceTasks":["earlier"]`, func(s *session) {
		earlier := s.send(s.message(script(completed), a2a.NewTextPart("earlier")))
		message := s.message(script(echo, completed), hello)
		message.ContextID, message.ReferenceTasks = earlier.ContextID, []a2a.TaskID{earlier.TaskID}
		s.send(message)
	}},
	"all of a request": {"https://ext.test/b", func(s *session) {
		file := a2a.NewRawPart([]byte{0, 1, 255})
		file.Filename, file.MediaType = "in.bin", "application/octet-stream"
		message := s.message(script(echo, completed), hello, a2a.NewDataPart(map[string]any{"n": 1}), file,
			a2a.NewTextPart("again"), a2a.NewFileURLPart("https://files.test/in.png", "image/png"))
		message.SetMeta("tenant", "blue")
		message.Extensions = []string{"https://ext.test/a"}
		s.ctx = a2aclient.AttachServiceParams(s.ctx, a2aclient.ServiceParams{
			a2a.SvcParamExtensions: {"https://ext.test/a", "https://ext.test/b"},
		})
		s.get(s.sendRequest(&a2a.SendMessageRequest{
			Message: message, Metadata: map[string]any{"cost": "low"},
			Config: &a2a.SendMessageConfig{AcceptedOutputModes: []string{"image/png"}},
		}).TaskID, nil)
	}},
	"a question and its answer": {"Ann", func(s *session) {
		asking := s.send(s.message(script(working, draft, saying(a2a.TaskStateInputRequired)), hello))
		s.get(asking.TaskID, nil)
		answer := s.message(script(moreDraft, completed), a2a.NewTextPart("Ann"))
		answer.TaskID, answer.ContextID = asking.TaskID, asking.ContextID
		s.send(answer)
		s.get(asking.TaskID, nil)
		s.get(asking.TaskID, new(2))
	}},
	"one messageId for three messages": {"Ann", func(s *session) {
		first := s.message(script(completed), a2a.NewTextPart("first"))
		s.send(first)
		second := s.message(script(report, completed), a2a.NewTextPart("second"))
		second.ID = first.ID
		s.send(second)
		asking := s.send(s.message(script(draft, saying(a2a.TaskStateInputRequired)), hello))
		answer := s.message(script(moreDraft, completed), a2a.NewTextPart("Ann"))
		answer.ID, answer.TaskID, answer.ContextID = first.ID, asking.TaskID, asking.ContextID
		s.send(answer)
	}},
	"a sign-in by a message": {"STATE_AUTH_REQUIRED", func(s *session) {
		asking := s.send(s.message(script(draft, saying(a2a.TaskStateAuthRequired)), hello))
		s.get(asking.TaskID, nil)
		answer := s.message(script(completed), a2a.NewTextPart("token"))
		answer.TaskID, answer.ContextID = asking.TaskID, asking.ContextID
		s.get(s.send(answer).TaskID, nil)
	}},
	"a sign-in out of band": {"STATE_AUTH_REQUIRED", func(s *session) {
		message := s.message(script(saying(a2a.TaskStateAuthRequired), gate, draft, completed), hello)
		if !s.streams {
			asking := s.send(message)
			s.openGate()
			s.await(asking.TaskID, a2a.TaskStateCompleted, 1)
			return
		}
		s.read(s.client.SendStreamingMessage(s.ctx, &a2a.SendMessageRequest{Message: message}), func(event a2a.Event) {
			if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok &&
				update.Status.State == a2a.TaskStateAuthRequired {
				s.polled = true
				s.openGate()
			}
		})
	}},
	"an open task is read and cancelled": {"STATE_CANCELED", func(s *session) {
		id := s.begin(script(working, report, gate))
		s.await(id, a2a.TaskStateWorking, 1)
		s.note(s.client.CancelTask(s.ctx, &a2a.CancelTaskRequest{ID: id}))
	}},
	"a subscription": {"Ann", func(s *session) {
		id := s.begin(script(working, draft, gate, moreDraft, completed))
		s.polled = !s.streams
		s.await(id, a2a.TaskStateWorking, 1)
		s.read(s.client.SubscribeToTask(s.ctx, &a2a.SubscribeToTaskRequest{ID: id}), func(event a2a.Event) {
			if _, first := event.(*a2a.Task); first {
				s.openGate()
			}
		})
	}},
	"a list": {`"totalSize":3`, func(s *session) {
		first := s.send(s.message(script(draft, saying(a2a.TaskStateCompleted)), hello))
		const reply = `{"reply":true,"parts":[{"text":"hi"}]}`
		for _, steps := range []string{saying(a2a.TaskStateRejected), reply, completed} {
			next := s.message(script(steps), hello)
			next.ContextID = first.ContextID
			s.send(next)
		}
		for _, req := range []a2a.ListTasksRequest{
			{PageSize: 2}, {PageSize: 5, IncludeArtifacts: true}, {PageSize: 5, Status: a2a.TaskStateRejected},
		} {
			req.ContextID, req.HistoryLength = first.ContextID, new(1)
			page, err := s.client.ListTasks(s.ctx, &req)
			require.NoError(s.t, err)
			s.note(page.NextPageToken != "", nil)
			page.NextPageToken = ""
			s.note(page, nil)
		}
	}},
}

// unplayable is what the official SDKs cannot do in 0.3 even directly. In REST they drop referenceTaskIds, and the Go
// client cannot read their errors.
var unplayable = map[dialect][]string{
	dialects[2]: {"a list"}, dialects[3]: {"a list", "a reference", "an error", "a crash"},
}

// begin starts a task and leaves it to run.
func (s *session) begin(script string) a2a.TaskID {
	req := &a2a.SendMessageRequest{Message: s.message(script, hello)}
	if s.streams {
		for event, err := range s.client.SendStreamingMessage(s.ctx, req) {
			require.NoError(s.t, err)
			if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
				return update.TaskID
			}
		}
	}
	req.Config = atOnce
	result, err := s.client.SendMessage(s.ctx, req)
	require.NoError(s.t, err)
	return result.TaskInfo().TaskID
}

// cardOf serves a card that names a player's interface in one dialect, and gives the card's URL.
func cardOf(t *testing.T, d dialect, server string) string {
	path := map[a2a.TransportProtocol]string{
		a2a.TransportProtocolJSONRPC:  "/rpc",
		a2a.TransportProtocolHTTPJSON: "/rest",
	}
	card := fmt.Sprintf(`{"name":"Player","capabilities":{"streaming":true},"supportedInterfaces":
		[{"url":%q,"protocolBinding":%q,"protocolVersion":%q}]}`, server+path[d.binding], d.binding, d.version)
	return listen(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, card) })
}

// compareWithServer plays each scenario with a server and then through the router, streamed and not.
// Without names those that this server cannot play even directly.
func compareWithServer(t *testing.T, start func(*testing.T, dialect) string, without ...string) {
	r := inboundtest.Start(t, serve.Options{})
	key := r.Key(t, "app")
	for i, d := range dialects {
		server, id := start(t, d), fmt.Sprint("player", i)
		card := cardOf(t, d, server)
		_, err := r.Admin.Register(
			t.Context(),
			protocol.Registration{ID: id, Endpoint: card, Format: protocol.FormatA2A},
		)
		require.NoError(t, err)
		for name, scenario := range scenarios {
			if slices.Contains(without, name) || slices.Contains(unplayable[d], name) {
				continue
			}
			for _, streams := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s %s/%s/streams=%t", d.version, d.binding, name, streams), func(t *testing.T) {
					t.Parallel()
					play := func(address string) string {
						ctx, cancel := context.WithTimeout(t.Context(), inboundtest.Patience)
						defer cancel()
						s := &session{
							t: t, ctx: ctx, client: d.connect(t, address, key), streams: streams,
							server: server, gate: a2a.NewMessageID(), names: map[string]string{},
						}
						scenario.play(s)
						return strings.Join(s.transcript, "\n")
					}
					direct := play(card)
					require.Contains(t, direct, scenario.shows)
					assert.Equal(t, direct, play(r.URL+"/a2a/"+id))
				})
			}
		}
	}
}

func TestTheGoServerAnswersTheSameThroughTheRouter(t *testing.T) {
	// This SDK takes no further message for a task that waits for authentication. After a crash it may drop the
	// events before, so two runs differ.
	compareWithServer(t, startPlayer, "a sign-in by a message", "a crash")
}
