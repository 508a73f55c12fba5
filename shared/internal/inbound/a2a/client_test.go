package a2a_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	oldtypes "github.com/a2aproject/a2a-go/a2a"
	oldclient "github.com/a2aproject/a2a-go/a2aclient"
	oldcard "github.com/a2aproject/a2a-go/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type dialect struct {
	version a2a.ProtocolVersion
	binding a2a.TransportProtocol
}

var dialects = []dialect{
	{a2a.Version, a2a.TransportProtocolJSONRPC}, {a2a.Version, a2a.TransportProtocolHTTPJSON},
	{a2av0.Version, a2a.TransportProtocolJSONRPC}, {a2av0.Version, a2a.TransportProtocolHTTPJSON},
}

func inEachDialect(t *testing.T, test func(*testing.T, dialect)) {
	for _, d := range dialects {
		t.Run(string(d.version)+" "+string(d.binding), func(t *testing.T) { test(t, d) })
	}
}

// connect finds the card below address without a key, as a client first does, and speaks one dialect.
func (d dialect) connect(t *testing.T, address, key string) *a2aclient.Client {
	card, err := agentcard.NewResolver(http.DefaultClient).Resolve(t.Context(), address+"/.well-known/agent-card.json")
	require.NoError(t, err)
	card.SupportedInterfaces = slices.DeleteFunc(card.SupportedInterfaces, func(i *a2a.AgentInterface) bool {
		return d != dialect{i.ProtocolVersion, i.ProtocolBinding}
	})
	web := inboundtest.Bearer(key)
	c, err := a2aclient.NewFromCard(t.Context(), card,
		a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web}),
		a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: web}))
	require.NoError(t, err)
	return c
}

var shopAgent = protocol.Registration{
	ID: "shop", Description: "Sells trips", Capabilities: []string{"booking"},
	Examples: map[string][]string{"booking": {"a flight to Paris"}},
}

// start runs a router that sends whatever it cannot place to the shop.
func start(t *testing.T, options serve.Options) (*inboundtest.Router, *inboundtest.Agent) {
	r := inboundtest.Start(t, options)
	_, err := r.Admin.PutConfig(t.Context(), []byte(`router: {default_target: shop}`))
	require.NoError(t, err)
	return r, r.Agent(t, shopAgent)
}

func say(text string) *a2a.Message { return a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text)) }

func send(t *testing.T, c *a2aclient.Client, message *a2a.Message, options *a2a.SendMessageConfig) *a2a.Task {
	t.Helper()
	result, err := c.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: message, Config: options})
	require.NoError(t, err)
	require.IsType(t, &a2a.Task{}, result)
	return result.(*a2a.Task)
}

func poll(t *testing.T, c *a2aclient.Client, id a2a.TaskID, want a2a.TaskState) (got *a2a.Task) {
	t.Helper()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		var err error
		got, err = c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: id})
		require.NoError(collect, err)
		require.Equal(collect, want, got.Status.State)
	}, inboundtest.Patience, 10*time.Millisecond)
	return got
}

var atOnce = &a2a.SendMessageConfig{ReturnImmediately: true}

func TestClientSendsPollsAndCancels(t *testing.T) {
	r, shop := start(t, serve.Options{})
	key := r.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) {
		for _, path := range []string{"", "/a2a", "/a2a/shop"} {
			c := d.connect(t, r.URL+path, key)
			card, err := c.GetExtendedAgentCard(t.Context(), &a2a.GetExtendedAgentCardRequest{})
			require.NoError(t, err)
			require.Len(t, card.Skills, 1)
			assert.Equal(t, []string{"a flight to Paris"}, card.Skills[0].Examples)

			done := send(t, c, say("你好"), nil)
			require.Equal(t, a2a.TaskStateCompleted, done.Status.State)
			assert.Equal(t, "done", done.Artifacts[0].Parts[0].Text())
			assert.Equal(t, map[string]any{"answer": "done", "got": map[string]any{"question": "你好"}},
				done.Artifacts[0].Parts[1].Data())
			assert.Equal(t, "app", inboundtest.Next(t, shop.Heard).Sender)
			_, err = c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: done.ID})
			assert.ErrorIs(t, err, a2a.ErrTaskNotCancelable)

			slow := send(t, c, say("wait"), atOnce)
			inboundtest.Next(t, shop.Heard)
			shop.Report(t, string(slow.ID), `{"status":"running","message":"searching"}`)
			assert.Equal(t, "searching", poll(t, c, slow.ID, a2a.TaskStateWorking).Status.Message.Parts[0].Text())
			cancelled, err := c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: slow.ID})
			require.NoError(t, err)
			assert.Equal(t, a2a.TaskStateCanceled, cancelled.Status.State)
			assert.Equal(t, protocol.IntentCancel, inboundtest.Next(t, shop.Heard).Intent)

			failed := send(t, c, say("fail"), nil)
			inboundtest.Next(t, shop.Heard)
			assert.Equal(t, a2a.TaskStateFailed, failed.Status.State)
			assert.Equal(t, "nothing is left", failed.Status.Message.Parts[0].Text())
		}
	})
}

func TestTheSDKsOwnOldReleaseGetsIn(t *testing.T) {
	r, _ := start(t, serve.Options{})
	card, err := oldcard.DefaultResolver.Resolve(t.Context(), r.URL+"/a2a/shop")
	require.NoError(t, err)
	assert.Equal(t, "Bearer", card.SecuritySchemes["bearer"].(oldtypes.HTTPAuthSecurityScheme).Scheme)
	c, err := oldclient.NewFromCard(t.Context(), card,
		oldclient.WithJSONRPCTransport(inboundtest.Bearer(r.Key(t, "app"))))
	require.NoError(t, err)
	hello := oldtypes.NewMessage(oldtypes.MessageRoleUser, oldtypes.TextPart{Text: "hello"})
	result, err := c.SendMessage(t.Context(), &oldtypes.MessageSendParams{Message: hello})
	require.NoError(t, err)
	assert.Equal(t, oldtypes.TaskStateCompleted, result.(*oldtypes.Task).Status.State)
}

func TestTwoTurnsSurviveResendsAndRestarts(t *testing.T) {
	r, shop := start(t, serve.Options{})
	key := r.Key(t, "app")
	inEachDialect(t, func(sub *testing.T, d dialect) {
		c, first := d.connect(sub, r.URL+"/a2a", key), say("book")
		asking := send(sub, c, first, nil)
		require.Equal(sub, a2a.TaskStateInputRequired, asking.Status.State)
		assert.Equal(sub, "Where to?", asking.Status.Message.Parts[0].Text())
		r.Restart(t)
		assert.Equal(sub, asking, send(sub, c, first, nil))

		second := say("Paris")
		second.TaskID, second.ContextID = asking.ID, "another"
		_, err := c.SendMessage(sub.Context(), &a2a.SendMessageRequest{Message: second})
		assert.ErrorIs(sub, err, a2a.ErrInvalidParams)
		second.ContextID = ""
		done := send(sub, c, second, nil)
		assert.Equal(sub, asking.TaskInfo(), done.TaskInfo())
		assert.Equal(sub, a2a.TaskStateCompleted, done.Status.State)
		assert.Equal(sub, done, send(sub, c, second, nil))
		var turns []string
		for _, message := range done.History {
			turns = append(turns, string(message.Role)+" "+message.Parts[0].Text())
		}
		assert.Equal(sub, []string{"ROLE_USER book", "ROLE_AGENT Where to?", "ROLE_USER Paris"}, turns)
		short, err := c.GetTask(sub.Context(), &a2a.GetTaskRequest{ID: done.ID, HistoryLength: new(1)})
		require.NoError(sub, err)
		assert.Equal(sub, done.History[2:], short.History)

		_, err = c.SendMessage(sub.Context(),
			&a2a.SendMessageRequest{Message: a2a.NewMessageForTask(a2a.MessageRoleUser, done, a2a.NewTextPart("Rome"))})
		assert.ErrorIs(sub, err, a2a.ErrUnsupportedOperation)
		first.Parts = say("something else").Parts
		_, err = c.SendMessage(sub.Context(), &a2a.SendMessageRequest{Message: first})
		assert.ErrorContains(sub, err, "CONFLICT")

		require.Len(sub, shop.Heard, 2)
		assert.Equal(sub, []string{first.ID, second.ID}, []string{(<-shop.Heard).MsgID, (<-shop.Heard).MsgID})
	})
}

func TestBlockingSendWaitsPastAcceptedAndPastTheSyncBudget(t *testing.T) {
	const budget = 50 * time.Millisecond
	r, shop := start(t, serve.Options{SyncBudget: budget})
	c := dialects[0].connect(t, r.URL+"/a2a", inboundtest.AdminKey)
	results := make(chan a2a.SendMessageResult, 1)
	go func() {
		result, err := c.SendMessage(context.Background(), &a2a.SendMessageRequest{Message: say("wait")})
		assert.NoError(t, err)
		results <- result
	}()
	id := inboundtest.Next(t, shop.Heard).TaskID
	require.Eventually(t, func() bool {
		task, _ := r.Admin.Task(t.Context(), id)
		return task.Status == protocol.TaskAccepted
	}, inboundtest.Patience, 10*time.Millisecond)
	// Each of these waits for the whole budget.
	r.Do(t, inboundtest.AdminKey, "GET /tasks/"+id+"?wait=60", "")
	r.Do(t, inboundtest.AdminKey, "GET /tasks/"+id+"?wait=60", "")
	shop.Report(t, id, `{"status":"succeeded","answer":"at last"}`)
	assert.Equal(t, "at last", inboundtest.Next(t, results).(*a2a.Task).Artifacts[0].Parts[0].Text())
}

func TestListingPagesAndFilters(t *testing.T) {
	r, shop := start(t, serve.Options{})
	r.Agent(t, protocol.Registration{ID: "other"})
	key := r.Key(t, "app")
	c := dialects[0].connect(t, r.URL+"/a2a/shop", key)
	done := send(t, c, say("hello"), nil)
	asking := send(t, c, say("book"), nil)
	working := send(t, c, say("wait"), atOnce)
	poll(t, c, working.ID, a2a.TaskStateWorking)
	send(t, dialects[0].connect(t, r.URL+"/a2a/other", key), say("another agent's"), nil)
	send(t, dialects[0].connect(t, r.URL+"/a2a/shop", r.Key(t, "stranger")), say("another caller's"), nil)
	require.NotEmpty(t, shop.Heard)

	for _, d := range []dialect{dialects[0], dialects[1], dialects[3]} { // 0.3 has no such method in JSON-RPC
		c := d.connect(t, r.URL+"/a2a/shop", key)
		list := func(req a2a.ListTasksRequest) (ids []a2a.TaskID) {
			for {
				page, err := c.ListTasks(t.Context(), &req)
				require.NoError(t, err)
				for _, task := range page.Tasks {
					assert.Equal(t, req.IncludeArtifacts && task.ID == done.ID, len(task.Artifacts) > 0)
					ids = append(ids, task.ID)
				}
				req.PageToken = page.NextPageToken
				if req.PageToken == "" {
					return ids
				}
			}
		}
		assert.Equal(t, []a2a.TaskID{working.ID, asking.ID, done.ID}, list(a2a.ListTasksRequest{PageSize: 2}))
		assert.Equal(t, []a2a.TaskID{done.ID},
			list(a2a.ListTasksRequest{ContextID: done.ContextID, IncludeArtifacts: true}))
		assert.Equal(t, []a2a.TaskID{working.ID}, list(a2a.ListTasksRequest{Status: a2a.TaskStateWorking}))
		assert.Equal(t, []a2a.TaskID{asking.ID}, list(a2a.ListTasksRequest{Status: a2a.TaskStateInputRequired}))
		assert.Empty(t, list(a2a.ListTasksRequest{Status: a2a.TaskStateRejected}))
		assert.Empty(t, list(a2a.ListTasksRequest{StatusTimestampAfter: new(time.Now().Add(time.Hour))}))
	}
}

func TestTasksAreSeenOnlyByTheirOwn(t *testing.T) {
	r, _ := start(t, serve.Options{})
	r.Agent(t, protocol.Registration{ID: "other", Capabilities: []string{"news"}})
	key, stranger := r.Key(t, "app"), r.Key(t, "stranger", "news")
	inEachDialect(t, func(t *testing.T, d dialect) {
		asking := send(t, d.connect(t, r.URL+"/a2a/shop", key), say("book"), nil)
		outsiders := []*a2aclient.Client{d.connect(t, r.URL+"/a2a", stranger), d.connect(t, r.URL+"/a2a/other", key)}
		for _, c := range outsiders {
			_, get := c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: asking.ID})
			_, cancel := c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: asking.ID})
			answer := a2a.NewMessageForTask(a2a.MessageRoleUser, asking, a2a.NewTextPart("Rome"))
			_, follow := c.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: answer})
			_, hook := c.CreateTaskPushConfig(t.Context(), &a2a.PushConfig{TaskID: asking.ID, URL: r.URL})
			for _, err := range []error{get, cancel, follow, hook} {
				assert.ErrorIs(t, err, a2a.ErrTaskNotFound)
			}
		}
		c := d.connect(t, r.URL+"/a2a/shop", stranger)
		_, err := c.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: say("hello")})
		assert.ErrorContains(t, err, "shop", "a key reaches only its own capabilities")
		_, err = d.connect(t, r.URL+"/a2a", "").SendMessage(t.Context(), &a2a.SendMessageRequest{Message: say("hello")})
		assert.ErrorContains(t, err, "401")
	})
}

func TestClientReachesAPlainAgentUnderOneTrace(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	parents := make(chan string, 10)
	endpoint := listen(t, func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			parents <- req.Header.Get("Traceparent")
			_, _ = w.Write([]byte("sunny"))
		}
	})
	_, err := r.Admin.Register(t.Context(),
		protocol.Registration{ID: "weather", Endpoint: endpoint, Format: protocol.FormatPlain})
	require.NoError(t, err)

	ctx := a2aclient.AttachServiceParams(t.Context(),
		a2aclient.ServiceParams{"traceparent": {"00-" + traceID + "-00f067aa0ba902b7-01"}})
	c := dialects[0].connect(t, r.URL+"/a2a/weather", r.Key(t, "app"))
	result, err := c.SendMessage(ctx, &a2a.SendMessageRequest{Message: say("weather?")})
	require.NoError(t, err)
	done := result.(*a2a.Task)
	assert.Equal(t, "sunny", done.Artifacts[0].Parts[0].Text())
	assert.Equal(t, traceID, done.Metadata["trace_id"])
	assert.Contains(t, inboundtest.Next(t, parents), traceID)
	trace, err := r.Admin.Trace(t.Context(), traceID, client.TraceOptions{})
	require.NoError(t, err)
	require.Len(t, trace.Hops, 1)
	assert.Equal(t, []string{"app", "weather", string(done.ID)},
		[]string{trace.Hops[0].Sender, trace.Hops[0].Agent, trace.Hops[0].TaskID})
}
