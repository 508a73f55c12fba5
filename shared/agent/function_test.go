package agent_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/agent-reach/agent-reach/shared/agent"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestWhichMessagesRunTheHandler(t *testing.T) {
	calls, notices := 0, 0
	invoke := must(agent.Agent{
		Registration: protocol.Registration{ID: "worker"},
		OnNotice:     func(context.Context, protocol.Envelope) { notices++ },
		Handler: func(ctx context.Context, task *agent.Task) (any, error) {
			if calls++; task.Timeout > 0 {
				<-ctx.Done()
			}
			return calls, ctx.Err()
		},
	}.Function())
	for _, step := range []struct {
		name, fields, want string
		notices            int
	}{
		{"a probe", `"intent":"ping"`, `"payload":{"status":"ok"}`, 0},
		{"a request", `"task_id":"a","msg_id":"1","metadata":{"attempt":1}`, `"payload":1,"metadata":{"attempt":1}`, 0},
		{"its retry", `"task_id":"a","msg_id":"1","metadata":{"attempt":2}`, `"payload":1,"metadata":{"attempt":2}`, 0},
		{"its follow-up", `"task_id":"a","msg_id":"2"`, `"payload":2`, 0},
		{"another sender's same msg_id", `"task_id":"b","msg_id":"1"`, `"payload":3`, 0},
		{"a notice", `"task_id":"c","msg_id":"c.1","msg_type":"response"`, `"ok"`, 1},
		{"the notice again", `"task_id":"c","msg_id":"c.1","msg_type":"response"`, `"ok"`, 1},
		{"a notice about cancelling",
			`"task_id":"c","msg_id":"c.2","msg_type":"event","intent":"cancel","sender":"orders"`, `"ok"`, 2},
		{"a cancel", `"task_id":"d","msg_type":"event","intent":"cancel","sender":"router"`, `"ok"`, 2},
		{"the request that it overtook", `"task_id":"d","msg_id":"1"`, `TASK_CANCELLED`, 2},
		{"no envelope", `"labels":7`, `INVALID_ENVELOPE`, 2},
		{"one more request", `"task_id":"e","msg_id":"1"`, `"payload":4`, 2},
		{"one that runs out of time", `"task_id":"f","msg_id":"1","timeout":0.001`, `TASK_EXPIRED`, 2},
	} {
		reply := string(must(invoke(t.Context(), fmt.Appendf(nil, `{%s,"payload":{}}`, step.fields))))
		if !strings.Contains(reply, step.want) || notices != step.notices {
			t.Errorf("%s: got %s and %d notices, want %s and %d", step.name, reply, notices, step.want, step.notices)
		}
	}
}

// hostFrozen serves each call with a new instance, as Lambda may.
func (b *bench) hostFrozen(handler agent.Handler) {
	a := b.describe("worker", handler)
	a.Key = must(b.CreateKey(b.ctx, protocol.Key{Name: "worker", Role: protocol.RoleAgent})).Key
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(must(must(a.Function())(b.ctx, must(io.ReadAll(r.Body)))))
	}))
	b.Cleanup(host.Close)
	must(b.PutConfig(b.ctx, fmt.Appendf(nil, "agents: [{id: worker, endpoint: %q}]", host.URL)))
}

func TestAFunctionSendsAndReportsWithinItsCall(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	b.run(b.describe("expert", shout))
	b.hostFrozen(func(ctx context.Context, task *agent.Task) (any, error) {
		if err := task.Progress(ctx, "asking"); err != nil {
			return nil, err
		}
		return task.Send(ctx, "expert", task.Text())
	})
	b.expectReply(to("worker", `"hi"`), `{"answer":"HI"}`)
}

func TestAFunctionLearnsOfACancelFromItsProgress(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	causes := make(chan error, 1)
	b.hostFrozen(func(ctx context.Context, task *agent.Task) (any, error) {
		for ctx.Err() == nil {
			_ = task.Progress(ctx, "working")
		}
		causes <- context.Cause(ctx)
		return nil, ctx.Err()
	})
	must(b.Cancel(b.ctx, b.submitAndSeeRunning("worker")))
	if cause := receive(b, causes); protocol.CodeOf(cause) != protocol.CodeTaskCancelled {
		t.Errorf("got %v", cause)
	}
}
