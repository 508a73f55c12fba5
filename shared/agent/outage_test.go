package agent_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agent-reach/agent-reach/shared/agent"
	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestASubRequestOutlastsARouterThatIsAway(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	var toDrop atomic.Int32
	toDrop.Store(7) // This is more than the client itself repeats.
	router := proxytest.New(must(url.Parse(b.server.URL())))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/route" && toDrop.Add(-1) >= 0 {
			panic(http.ErrAbortHandler)
		}
		router.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	b.run(b.describe("helper", shout))
	boss := b.describe("boss", func(ctx context.Context, task *agent.Task) (any, error) {
		reply, err := task.Send(ctx, "helper", "hi")
		return reply.Payload, err
	})
	boss.Router = proxy.URL
	b.run(boss)
	b.expectReply(to("boss", `{}`), `{"answer":"HI"}`)
}

func TestTextThatAShutdownCutIsNoAnswer(t *testing.T) {
	eachFormat(t, func(b *bench) {
		writing := make(chan struct{})
		a := b.describe("worker", func(ctx context.Context, task *agent.Task) (any, error) {
			_, _ = io.WriteString(task, "half of")
			close(writing)
			<-ctx.Done()
			return nil, nil
		})
		a.Grace, a.Registration.Idempotent = time.Millisecond, new(false)
		stop := b.run(a)
		id := must(b.Submit(b.ctx, to("worker", `{}`))).TaskID
		receive(b, writing)
		stop()
		b.expectOutcome(id, protocol.TaskFailed)
	})
}
