package agent_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agent-reach/agent-reach/shared/agent"
	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestOnlyTheRoutersCallsReachTheHandler(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	var calls atomic.Int32
	b.run(b.describe("worker", func(context.Context, *agent.Task) (any, error) { return calls.Add(1), nil }))
	registration := must(b.Agent(b.ctx, "worker")).Registration
	secret := must(b.Register(b.ctx, registration)).SigningSecret

	const body = `{"task_id":"t","msg_id":"m","payload":{}}`
	for _, c := range []struct {
		name, secret, signed, sent string
		age                        time.Duration
		want                       int
	}{
		{"another secret", "whsec_b3RoZXI=", body, body, 0, 401},
		{"another body", secret, body, body + " ", 0, 401},
		{"a replay", secret, body, body, time.Hour, 401},
		{"too much", secret, body, strings.Repeat(" ", 2*protocol.MaxEnvelopeBytes+1), 0, 413},
		{"the router's", secret, body, body, 0, 200},
	} {
		at := time.Now().Add(-c.age)
		body := strings.NewReader(c.sent)
		request := must(http.NewRequestWithContext(b.ctx, http.MethodPost, registration.Endpoint, body))
		request.Header.Set("Webhook-Id", "m")
		request.Header.Set("Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10))
		signature := must(must(webhooks.NewWebhook(c.secret)).Sign("m", at, []byte(c.signed)))
		request.Header.Set("Webhook-Signature", signature)
		res, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if res.Body.Close(); res.StatusCode != c.want {
			t.Errorf("%s: got %d, want %d", c.name, res.StatusCode, c.want)
		}
	}
	if calls.Load() != 1 {
		t.Errorf("the handler ran %d times", calls.Load())
	}
}

func TestItRegistersAgainWhenTheRouterHasForgottenIt(t *testing.T) {
	eachFormat(t, func(b *bench) {
		b.key = adminKey // the only key that a new router knows
		stop := b.run(b.describe("worker", shout))
		defer stop() // before the second router
		for _, forget := range []func() error{
			func() error { return b.RemoveAgent(b.ctx, "worker") },
			func() error {
				_, err := b.RotateAgent(b.ctx, "worker", protocol.Rotation{Grace: new(protocol.Seconds(0))})
				return err
			},
			func() error {
				defer b.startRouterOn(b.TempDir(), strings.TrimPrefix(b.server.URL(), "http://"))
				return b.server.Close()
			},
		} {
			if err := forget(); err != nil {
				b.Fatal(err)
			}
			b.until("the agent answers again", func() bool {
				reply, _ := b.Send(b.ctx, to("worker", `"hi"`))
				return string(reply.Payload) == `{"answer":"HI"}`
			})
		}
	})
}

func TestATokenThatLapsesAsSoonAsItIsRenewedCostsNothing(t *testing.T) {
	for _, path := range []string{"/heartbeat", "/events"} {
		t.Run(path, func(t *testing.T) {
			b := newBench(t, protocol.FormatJSON)
			var calls atomic.Int32
			proxy := proxytest.New(must(url.Parse(b.server.URL())))
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == path && calls.Add(1) <= 2 {
					must(b.RotateAgent(b.ctx, "worker", protocol.Rotation{Grace: new(protocol.Seconds(0))}))
				}
				proxy.ServeHTTP(w, r)
			}))
			t.Cleanup(front.Close)
			a := b.describe("worker", func(ctx context.Context, task *agent.Task) (any, error) {
				return "done", task.Accept(ctx)
			})
			a.Router = front.URL
			b.run(a)
			b.expectOutcome(must(b.Submit(b.ctx, to("worker", `{}`))).TaskID, protocol.TaskSucceeded)
		})
	}
}

func TestRunEndsWhenItsKeyIsRevoked(t *testing.T) {
	eachFormat(t, func(b *bench) {
		a := b.describe("worker", shout)
		a.OnReady = func() { _ = errors.Join(b.RevokeKey(b.ctx, "team"), b.RemoveAgent(b.ctx, "worker")) }
		if err := a.Run(b.ctx); protocol.CodeOf(err) != protocol.CodeUnauthenticated {
			b.Errorf("got %v", err)
		}
	})
}

func TestRunNamesWhatIsWrong(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	for want, spoil := range map[string]func(*agent.Agent){
		"Handler are required": func(a *agent.Agent) { a.Handler = nil },
		"UNAUTHENTICATED":      func(a *agent.Agent) { a.Key = "wrong" },
		"must look like":       func(a *agent.Agent) { a.Router = "localhost" },
		`not "openai"`:         func(a *agent.Agent) { a.Registration.Format = protocol.FormatOpenAI },
		"set Listen":           func(a *agent.Agent) { a.Registration.Endpoint = "http://127.0.0.1:9" },
		"weight":               func(a *agent.Agent) { a.Registration.Weight = -1 },
	} {
		a := b.describe("worker", shout)
		spoil(&a)
		if err := a.Run(b.ctx); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestHealthFaultsTheAgentUntilItPasses(t *testing.T) {
	eachFormat(t, func(b *bench) {
		var well atomic.Bool
		a := b.describe("worker", shout)
		a.Health = func(context.Context) error {
			if well.Load() {
				return nil
			}
			return errors.New("no database")
		}
		b.run(a)
		b.untilAgentIs("worker", protocol.AgentFaulted)
		well.Store(true)
		b.untilAgentIs("worker", protocol.AgentOnline)
	})
}

func TestLeavingFinishesTheWorkInHandFirst(t *testing.T) {
	eachFormat(t, func(b *bench) {
		started, finish := make(chan struct{}), make(chan struct{})
		stop := b.run(b.describe("worker", func(ctx context.Context, _ *agent.Task) (any, error) {
			close(started)
			<-finish
			return "done", ctx.Err()
		}))
		id := must(b.Submit(b.ctx, to("worker", `{}`))).TaskID
		receive(b, started)
		go stop()
		b.untilAgentIs("worker", protocol.AgentFaulted)
		close(finish)
		stop()
		b.expectOutcome(id, protocol.TaskSucceeded)
		if _, err := b.Agent(b.ctx, "worker"); protocol.CodeOf(err) != protocol.CodeAgentNotFound {
			b.Errorf("the registration is still there: %v", err)
		}
	})
}

func hang(ctx context.Context, task *agent.Task) (any, error) {
	_ = task.Progress(ctx, "working")
	<-ctx.Done()
	return nil, ctx.Err()
}

func (b *bench) submitAndSeeRunning(receiver string) string {
	id := must(b.Submit(b.ctx, to(receiver, `"hi"`))).TaskID
	b.until("the task runs", func() bool { return must(b.Task(b.ctx, id)).Status == protocol.TaskRunning })
	return id
}

func TestUnfinishedWorkGoesToTheNextProcessUnlessItMayHaveActed(t *testing.T) {
	eachFormat(t, func(b *bench) {
		outcomes := map[string]protocol.TaskStatus{"reader": protocol.TaskSucceeded, "payer": protocol.TaskFailed}
		for id, want := range outcomes {
			a := b.describe(id, hang)
			a.Grace, a.Registration.Idempotent = time.Millisecond, new(id == "reader")
			stop := b.run(a)
			task := b.submitAndSeeRunning(id)
			stop()
			a.Handler = shout
			b.run(a)
			b.expectOutcome(task, want)
		}
	})
}

func TestAReplicaLeavesTheOthersAlone(t *testing.T) {
	eachFormat(t, func(b *bench) {
		for id, keep := range map[string]bool{"told": true, "untold": false} {
			a := b.describe(id, shout)
			a.KeepRegistration = keep
			stopOld := b.run(a)
			b.run(a)
			registered := must(b.Agent(b.ctx, id)).RegisteredAt
			stopOld()
			b.expectUndisturbed(id, registered)
			b.expectReply(to(id, `"hi"`), `{"answer":"HI"}`)
		}
	})
}

func TestTheNewestReplicaLeavesTheOlderAlone(t *testing.T) {
	b := newBench(t, protocol.FormatWebSocket)
	a := b.describe("worker", shout)
	b.run(a)
	b.until("it has sent a heartbeat", func() bool { return !must(b.Agent(b.ctx, "worker")).LastHeartbeat.IsZero() })
	stopNew := b.run(a)
	registered := must(b.Agent(b.ctx, "worker")).RegisteredAt
	stopNew()
	b.expectUndisturbed("worker", registered)
	id := must(b.Submit(b.ctx, to("worker", `"hi"`))).TaskID
	b.expectOutcome(id, protocol.TaskSucceeded)
}

// expectUndisturbed checks that an agent was neither faulted nor removed, also if it has registered again since.
func (b *bench) expectUndisturbed(id string, registered time.Time) {
	stored, err := b.Agent(b.ctx, id)
	if err != nil || stored.Status == protocol.AgentFaulted || !stored.RegisteredAt.Equal(registered) {
		b.Errorf(
			"the agent is %q, registered at %v and not at %v: %v",
			stored.Status,
			stored.RegisteredAt,
			registered,
			err,
		)
	}
}

func TestAnAgentThatHasOnlyItsTokenCanStartAgain(t *testing.T) {
	b := newBench(t, protocol.FormatWebSocket)
	a := b.describe("worker", shout)
	a.Key = must(b.Register(b.ctx, a.Registration)).Token
	b.run(a)()
	b.run(a)
	b.untilAgentIs("worker", protocol.AgentOnline)
	b.expectReply(to("worker", `"hi"`), `{"answer":"HI"}`)
}

func TestItWaitsForARouterThatIsNotUpYet(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	if err := b.server.Close(); err != nil {
		t.Fatal(err)
	}
	logged, log := io.Pipe()
	a := b.describe("worker", shout)
	a.Log = slog.New(slog.NewTextHandler(log, nil))
	ctx, stop := context.WithCancel(b.ctx)
	ended := make(chan error)
	go func() { ended <- a.Run(ctx) }()
	if line := must(bufio.NewReader(logged).ReadString('\n')); !strings.Contains(line, "waiting for the router") {
		t.Errorf("it logs %s", line)
	}
	logged.Close()
	b.startRouterOn(b.data, strings.TrimPrefix(b.server.URL(), "http://"))
	b.untilAgentIs("worker", protocol.AgentOnline)
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

const doomedAgentVariable = "REACH_TEST_DOOMED_AGENT"

func runDoomedAgent() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	registration := protocol.Registration{ID: "worker", Format: protocol.Format(os.Getenv(doomedAgentVariable))}
	_ = agent.Agent{Registration: registration, Handler: hang}.Run(ctx)
}

func TestAnAgentKilledInMidTaskIsStartedAgainAndTheTaskFinishes(t *testing.T) {
	eachFormat(t, func(b *bench) {
		kill := b.spawn(must(os.Executable()),
			doomedAgentVariable+"="+string(b.format), "REACH_URL="+b.server.URL(), "REACH_KEY="+b.key)
		b.untilAgentIs("worker", protocol.AgentOnline)
		id := b.submitAndSeeRunning("worker")
		kill()

		b.run(b.describe("worker", shout))
		task := b.expectOutcome(id, protocol.TaskSucceeded)
		if string(task.Result.Payload) != `{"answer":"HI"}` || len(task.Attempts) != 2 {
			b.Errorf("got %s after %d attempts", task.Result.Payload, len(task.Attempts))
		}
	})
}

func TestAReplicaThatStartsLeavesItsSiblingsTaskAlone(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	finish := make(chan struct{})
	replica := b.describe("worker", func(ctx context.Context, task *agent.Task) (any, error) {
		_ = task.Progress(ctx, "working")
		<-finish
		return "done", nil
	})
	replica.KeepRegistration = true
	b.run(replica)
	id := b.submitAndSeeRunning("worker")
	b.run(replica)
	b.submitAndSeeRunning("worker") // By now it would have given the first task back.
	close(finish)
	if task := b.expectOutcome(id, protocol.TaskSucceeded); len(task.Attempts) != 1 {
		t.Errorf("the task took %d attempts", len(task.Attempts))
	}
}

func TestALongTaskSurvivesARestartOfTheRouter(t *testing.T) {
	eachFormat(t, func(b *bench) {
		var calls atomic.Int32
		finish := make(chan struct{})
		stop := b.run(b.describe("worker", func(ctx context.Context, task *agent.Task) (any, error) {
			calls.Add(1)
			_ = task.Progress(ctx, "working")
			<-finish
			return "done", ctx.Err()
		}))
		defer stop() // before the second router
		id := b.submitAndSeeRunning("worker")
		if err := b.server.Close(); err != nil {
			b.Fatal(err)
		}
		close(finish)
		b.startRouterOn(b.data, strings.TrimPrefix(b.server.URL(), "http://"))
		if b.expectOutcome(id, protocol.TaskSucceeded); calls.Load() != 1 {
			b.Errorf("the handler ran %d times", calls.Load())
		}
	})
}
