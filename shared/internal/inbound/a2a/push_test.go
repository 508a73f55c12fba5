package a2a_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	oldtypes "github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type push struct {
	header http.Header
	body   []byte
}

// subscriber takes pushes. While it is down, it refuses them and quotes their secrets.
type subscriber struct {
	config         *a2a.PushConfig
	taken, refused chan push
	down           atomic.Bool
}

func subscribe(t *testing.T) *subscriber {
	s := &subscriber{taken: make(chan push, 100), refused: make(chan push, 100)}
	s.config = &a2a.PushConfig{Token: "secret-token",
		Auth: &a2a.PushAuthInfo{Scheme: "Basic", Credentials: "secret-credentials"}}
	s.config.URL = listen(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if s.down.Load() {
			http.Error(w, "not "+r.Header.Get("Authorization"), http.StatusServiceUnavailable)
			s.refused <- push{r.Header, body}
			return
		}
		s.taken <- push{r.Header, body}
	})
	return s
}

// await reads pushes, with the SDK's types for the version, until one shows the state.
func (s *subscriber) await(t *testing.T, d dialect, state a2a.TaskState) *a2a.Task {
	t.Helper()
	for {
		got := inboundtest.Next(t, s.taken)
		assert.Equal(t, "secret-token", got.header.Get("X-A2A-Notification-Token"))
		assert.Equal(t, "secret-token", got.header.Get("A2A-Notification-Token"))
		assert.Equal(t, "Basic secret-credentials", got.header.Get("Authorization"))
		var event a2a.StreamResponse
		if d.version == a2av0.Version {
			old, err := oldtypes.UnmarshalEventJSON(got.body)
			require.NoError(t, err)
			event.Event, err = a2av0.ToV1Event(old)
			require.NoError(t, err)
		} else {
			require.NoError(t, json.Unmarshal(got.body, &event))
		}
		if shown := event.Event.(*a2a.Task); shown.Status.State == state {
			return shown
		}
	}
}

func TestPushesFollowATaskToItsEnd(t *testing.T) {
	r, _ := start(t, serve.Options{})
	key := r.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) {
		c, s := d.connect(t, r.URL+"/a2a/shop", key), subscribe(t)
		asking := send(t, c, say("book"), &a2a.SendMessageConfig{PushConfig: s.config})
		assert.Equal(t, a2a.TaskStateInputRequired, asking.Status.State)
		assert.Equal(t, asking.Status.Message.Parts, s.await(t, d, a2a.TaskStateInputRequired).Status.Message.Parts)

		done := send(t, c, a2a.NewMessageForTask(a2a.MessageRoleUser, asking, a2a.NewTextPart("Paris")), nil)
		pushed := s.await(t, d, a2a.TaskStateCompleted)
		assert.Equal(t, done.TaskInfo(), pushed.TaskInfo())
		assert.Equal(t, done.Artifacts, pushed.Artifacts)
	})
}

func TestPushConfigsAreSetListedAndDeleted(t *testing.T) {
	r, _ := start(t, serve.Options{})
	key := r.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) {
		c, kept, dropped := d.connect(t, r.URL+"/a2a", key), subscribe(t), subscribe(t)
		id := send(t, c, say("book"), nil).ID
		for _, s := range []*subscriber{dropped, kept} {
			s.config.TaskID = id
			for range 2 {
				created, err := c.CreateTaskPushConfig(t.Context(), s.config)
				require.NoError(t, err)
				s.config.ID = created.ID
			}
			s.await(t, d, a2a.TaskStateInputRequired) // The task reached this state before the config was set.
		}
		require.NoError(t,
			c.DeleteTaskPushConfig(t.Context(), &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: dropped.config.ID}))
		_, err := c.GetTaskPushConfig(t.Context(), &a2a.GetTaskPushConfigRequest{TaskID: id, ID: dropped.config.ID})
		assert.ErrorIs(t, err, a2a.ErrTaskNotFound)

		shown := &a2a.PushConfig{TaskID: id, ID: kept.config.ID, URL: kept.config.URL,
			Auth: &a2a.PushAuthInfo{Scheme: "Basic"}}
		one, err := c.GetTaskPushConfig(t.Context(), &a2a.GetTaskPushConfigRequest{TaskID: id, ID: shown.ID})
		require.NoError(t, err)
		assert.Equal(t, shown, one)
		all, err := c.ListTaskPushConfigs(t.Context(), &a2a.ListTaskPushConfigRequest{TaskID: id})
		require.NoError(t, err)
		assert.Equal(t, []*a2a.PushConfig{shown}, all)

		_, err = c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: id})
		require.NoError(t, err)
		kept.await(t, d, a2a.TaskStateCanceled)
		assert.Empty(t, dropped.taken)
	})
}

func TestAPushOutlivesAnOutageAndARestartAndShowsNoSecret(t *testing.T) {
	var seen bytes.Buffer
	t.Cleanup(func() { // after the router has stopped writing
		assert.Contains(t, seen.String(), ".push")
		assert.NotContains(t, seen.String(), "secret-")
	})
	r, shop := start(t,
		serve.Options{Log: slog.New(slog.NewJSONHandler(&seen, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	s := subscribe(t)
	s.down.Store(true)
	c := dialects[0].connect(t, r.URL+"/a2a", r.Key(t, "app"))
	sent := send(t, c, say("hello"), &a2a.SendMessageConfig{ReturnImmediately: true, PushConfig: s.config})
	inboundtest.Next(t, s.refused)
	r.Restart(t)
	s.down.Store(false)
	assert.Equal(t, sent.ID, s.await(t, dialects[0], a2a.TaskStateCompleted).ID)

	request, err := json.Marshal(inboundtest.Next(t, shop.Heard))
	require.NoError(t, err)
	assert.NotContains(t, string(request), "secret-")
	tracePath := "/traces/" + sent.Metadata["trace_id"].(string) + "?envelopes=true"
	for _, path := range []string{"/tasks", "/tasks/" + string(sent.ID), tracePath} {
		got := r.Do(t, inboundtest.AdminKey, "GET "+path, "")
		assert.Equal(t, http.StatusOK, got.Status)
		assert.NotContains(t, got.Body, "secret-")
	}
}

func TestAChangeDuringAPushIsPushedToo(t *testing.T) {
	r, shop := start(t, serve.Options{})
	arrived, release := make(chan string, 10), make(chan struct{})
	url := listen(t, func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		arrived <- string(body)
		select {
		case <-release:
		case <-req.Context().Done():
		}
	})
	c := dialects[0].connect(t, r.URL+"/a2a", inboundtest.AdminKey)
	sent := send(t, c, say("wait"),
		&a2a.SendMessageConfig{ReturnImmediately: true, PushConfig: &a2a.PushConfig{URL: url}})
	assert.Contains(t, inboundtest.Next(t, arrived), "TASK_STATE_WORKING")
	shop.Report(t, string(sent.ID), `{"status":"succeeded"}`)
	close(release)
	assert.Contains(t, inboundtest.Next(t, arrived), "TASK_STATE_COMPLETED")
}

func TestATaskTakesTenPushConfigs(t *testing.T) {
	r, _ := start(t, serve.Options{})
	c, config := dialects[0].connect(t, r.URL+"/a2a", inboundtest.AdminKey), subscribe(t).config
	config.TaskID = send(t, c, say("book"), nil).ID
	for _, id := range "0123456789" {
		config.ID = string(id)
		_, err := c.CreateTaskPushConfig(t.Context(), config)
		require.NoError(t, err)
	}
	config.ID = "one more"
	_, err := c.CreateTaskPushConfig(t.Context(), config)
	assert.ErrorContains(t, err, "limit of 10")
}

func TestABadPushConfigStartsNothing(t *testing.T) {
	r, _ := start(t, serve.Options{})
	c := dialects[0].connect(t, r.URL+"/a2a", inboundtest.AdminKey)
	for cause, config := range map[string]*a2a.PushConfig{
		"endpoint":   {URL: "not a URL"},
		"line break": {URL: r.URL, Token: "one\r\nX-Two: three"},
		"limit":      {URL: r.URL, Token: strings.Repeat("t", 10_000)},
		"slash":      {URL: r.URL, ID: "a/b"},
	} {
		_, err := c.SendMessage(t.Context(),
			&a2a.SendMessageRequest{Message: say("hello"), Config: &a2a.SendMessageConfig{PushConfig: config}})
		assert.ErrorIs(t, err, a2a.ErrInvalidParams)
		assert.ErrorContains(t, err, cause)
	}
	assert.Empty(t, r.Do(t, inboundtest.AdminKey, "GET /tasks", "").Get("tasks").Array())
}

func TestAHookIsHeldToTheAddressPolicy(t *testing.T) {
	noLoopback := service.New(service.Options{Agents: adapter.New(adapter.Options{})})
	assert.Equal(t, protocol.CodeEndpointForbidden,
		protocol.CodeOf(noLoopback.Outbox.CheckHook(task.Hook{URL: subscribe(t).config.URL})))
}
