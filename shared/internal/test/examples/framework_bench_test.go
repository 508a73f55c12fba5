//go:build examples

package examples

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/agent"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// framework is a running framework example, with its router and model.
type framework struct {
	*bench
	id      string
	process *exec.Cmd
	model   *scriptedModel
}

func startFramework(t *testing.T, id string) framework {
	b := newRouter(t)
	model := startScriptedModel(b)
	b = b.with("OPENAI_BASE_URL="+model.url, "OPENAI_API_BASE="+model.url, "OPENAI_API_KEY=none",
		"LANGSMITH_TRACING_V2=false", "OTEL_SDK_DISABLED=true", "AWS_EC2_METADATA_DISABLED=true")
	process := b.start(id, "python3", examples+id+"/agent.py")
	return framework{bench: b, id: id, process: process, model: model}
}

func (f framework) scenario(name string, test func(framework)) {
	f.Run(name, func(t *testing.T) {
		env := f.env
		f.bench = newBench(t, f.url, "")
		f.env = env
		test(f)
	})
}

func (f framework) turn(conversation, text string) protocol.Envelope {
	payload := fmt.Appendf(nil, `{"question": %q}`, text)
	return protocol.Envelope{Receiver: f.id, CorrelationID: conversation, Payload: payload}
}

// say sends a turn and checks its answer. It may be called from any goroutine.
func (f framework) say(conversation, text, answer string) protocol.Envelope {
	reply, err := f.Send(f.ctx, f.turn(conversation, text))
	assert.NoError(f, err)
	assert.JSONEq(f, fmt.Sprintf(`{"answer": %q}`, answer), string(reply.Payload))
	return reply
}

func (f framework) startParcelDesk(handler agent.Handler) {
	desk := agent.Agent{
		Router:       f.url,
		Registration: protocol.Registration{ID: "parcels", Capabilities: []string{"parcel_status"}},
		Handler:      handler,
	}
	ctx, stop := context.WithCancel(f.ctx)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(f, desk.Run(ctx)) })
	f.Cleanup(func() {
		stop()
		running.Wait()
	})
	require.Eventually(f, func() bool {
		found, _ := f.Agent(f.ctx, "parcels")
		return found.Status == protocol.AgentOnline
	}, patience, 20*time.Millisecond)
}

// scriptedModel is examples/scripted-model, behind a proxy that can pause an answer after its first word.
type scriptedModel struct {
	url       string
	nextPause atomic.Pointer[pause]
}

type pause struct {
	resume          func()
	resumed, hungUp chan struct{}
}

func startScriptedModel(b *bench) *scriptedModel {
	port := freePort(b.T)
	b.with("PORT="+port).run("python3", "-I", "-S", examples+"scripted-model/server.py")
	server := "http://127.0.0.1:" + port
	require.Eventually(b, func() bool { return answers(server) }, patience, 20*time.Millisecond)
	model, proxy := &scriptedModel{}, b.proxyTo(server)
	model.url = b.listen(func(w http.ResponseWriter, r *http.Request) {
		if next := model.nextPause.Swap(nil); next != nil {
			next.serve(w, r, proxy)
			return
		}
		proxy.ServeHTTP(w, r)
	}) + "/v1"
	return model
}

func (m *scriptedModel) pauseNextAnswer() *pause {
	next := &pause{resumed: make(chan struct{}), hungUp: make(chan struct{})}
	next.resume = sync.OnceFunc(func() { close(next.resumed) })
	m.nextPause.Store(next)
	return next
}

// serve passes on the first event of the model's answer, and the rest only once it is resumed.
func (p *pause) serve(w http.ResponseWriter, r *http.Request, model http.Handler) {
	answer := httptest.NewRecorder()
	model.ServeHTTP(answer, r)
	first, rest, _ := strings.Cut(answer.Body.String(), "\n\n")
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, first+"\n\n")
	_ = http.NewResponseController(w).Flush()
	select {
	case <-p.resumed:
		fmt.Fprint(w, rest)
	case <-r.Context().Done():
		close(p.hungUp)
	}
}
