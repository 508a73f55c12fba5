package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agent-reach/agent-reach/shared/agent"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAResultBecomesThePayload(t *testing.T) {
	eachFormat(t, func(b *bench) {
		b.run(b.describe("worker", func(_ context.Context, task *agent.Task) (any, error) {
			return map[string]any{
				"text": "a <b>", "value": struct{ N int }{1}, "raw": task.Payload, "prose": task.Prose(),
			}[task.Intent], nil
		}))
		const payload = `{"question":"why?","n":12345678901234567890}`
		for intent, want := range map[string]string{
			"text": `{"answer":"a <b>"}`, "value": `{"N":1}`, "raw": payload, "ping": `{}`,
			"prose": `{"answer":"This is a request from admin about prose.\n\n` +
				`Details:\n- n: 12345678901234567890\n\nwhy?"}`,
		} {
			request := to("worker", payload)
			request.Intent = intent
			b.expectReply(request, want)
		}
	})
}

func TestAFailureKeepsItsCodeAndIsNotRetried(t *testing.T) {
	eachFormat(t, func(b *bench) {
		b.run(b.describe("worker", func(ctx context.Context, task *agent.Task) (any, error) {
			switch task.Text() {
			case "plain":
				return nil, errors.New("no stock")
			case "business":
				return nil, fmt.Errorf("wrapped: %w", protocol.Errorf("SOLD_OUT", "no stock"))
			case "undecodable":
				return nil, task.Decode(new(int))
			case "unencodable":
				return func() {}, nil
			case "huge":
				return strings.Repeat("x", protocol.MaxEnvelopeBytes), nil
			case "relayed":
				return task.Send(ctx, "busy", nil)
			}
			panic("the password is swordfish")
		}))
		b.run(b.describe("busy", func(context.Context, *agent.Task) (any, error) {
			return nil, &protocol.Error{Code: "BUSY", Message: "later", Retryable: true}
		}))
		for text, want := range map[string]string{
			"plain": "EXECUTION_FAILED: no stock", "business": "SOLD_OUT: no stock",
			"undecodable": "INVALID_PARAMS: the payload",
			"unencodable": "INVALID_RESPONSE: the handler's result", "huge": "1 MiB", "relayed": "BUSY: later",
			"panic": "EXECUTION_FAILED: agent worker crashed on this task; its log has the cause",
		} {
			reply, err := b.Send(b.ctx, to("worker", `"`+text+`"`))
			attempts := must(b.Task(b.ctx, reply.TaskID)).Attempts
			if err == nil || !strings.Contains(err.Error(), want) || len(attempts) != 1 {
				b.Errorf("%s: got %v after %d attempts, want %s", text, err, len(attempts), want)
			}
		}
	})
}

func TestARetryAfterARetryableFailureRunsAgain(t *testing.T) {
	eachFormat(t, func(b *bench) {
		var calls atomic.Int32
		b.run(b.describe("worker", func(context.Context, *agent.Task) (any, error) {
			if calls.Add(1) < 3 {
				return nil, protocol.Errorf(protocol.CodeAgentUnavailable, "warming up")
			}
			return calls.Load(), nil
		}))
		b.expectReply(to("worker", `{}`), "3")
	})
}

func TestARetryAfterATimeoutJoinsTheWorkInHand(t *testing.T) {
	eachFormat(t, func(b *bench) {
		must(b.PutConfig(b.ctx, []byte("router: {retry_delay: 0.01, async_max_attempts: 20}")))
		var calls atomic.Int32
		finish := make(chan struct{})
		a := b.describe("worker", func(ctx context.Context, _ *agent.Task) (any, error) {
			calls.Add(1)
			<-finish
			return "done", ctx.Err()
		})
		a.Registration.Timeout = 0.1
		b.run(a)
		id := must(b.Submit(b.ctx, to("worker", `{}`))).TaskID
		b.until("a third attempt", func() bool { return len(must(b.Task(b.ctx, id)).Attempts) >= 3 })
		close(finish)
		if b.expectOutcome(id, protocol.TaskSucceeded); calls.Load() != 1 {
			b.Errorf("the handler ran %d times", calls.Load())
		}
	})
}

func TestAFollowUpIsNoDuplicate(t *testing.T) {
	eachFormat(t, func(b *bench) {
		b.run(b.describe("worker", func(_ context.Context, task *agent.Task) (any, error) {
			if task.Text() == "track it" {
				return agent.InputRequired("Which order?"), nil
			}
			return "order " + task.Text(), nil
		}))
		first, second := to("worker", `"track it"`), to("", `"12345"`)
		first.CorrelationID, second.CorrelationID = "chat", "chat"
		asked := b.expectReply(first, `{"question":"Which order?","status":"input_required"}`)
		if answered := b.expectReply(second, `{"answer":"order 12345"}`); answered.TaskID != asked.TaskID {
			b.Error("the follow-up made another task")
		}
	})
}

func TestAHandOffPassesTheRequestOn(t *testing.T) {
	eachFormat(t, func(b *bench) {
		b.run(b.describe("expert", shout))
		b.run(b.describe("desk", func(ctx context.Context, task *agent.Task) (any, error) {
			if task.Text() == "late" {
				return agent.HandOff("expert"), task.Accept(ctx)
			}
			return agent.HandOff("expert"), nil
		}))
		b.expectReply(to("desk", `"early"`), `{"answer":"EARLY"}`)
		b.expectReply(to("desk", `"late"`), `{"answer":"LATE"}`)
	})
}

func TestASubRequestNamesItsParentAndItsNoticesComeInOrder(t *testing.T) {
	eachFormat(t, func(b *bench) {
		b.run(b.describe("executor", func(ctx context.Context, task *agent.Task) (any, error) {
			return "built", errors.Join(task.Progress(ctx, "begun"), task.Progress(ctx, map[string]int{"percent": 50}))
		}))
		notices := make(chan protocol.Envelope, 10)
		planner := b.describe("planner", func(ctx context.Context, task *agent.Task) (any, error) {
			_, err := task.Submit(ctx, "executor", "build it")
			return "planned", err
		})
		planner.OnNotice = func(_ context.Context, notice protocol.Envelope) { notices <- notice }
		b.run(planner)
		parent := b.expectReply(to("planner", `{}`), `{"answer":"planned"}`)
		for _, want := range []string{
			`{"status":"accepted"}`, `{"message":"begun","status":"running"}`,
			`{"percent":50,"status":"running"}`, `{"answer":"built"}`,
		} {
			n := receive(b, notices)
			sameIDs := n.TraceID == parent.TraceID && n.CorrelationID == parent.CorrelationID
			if string(n.Payload) != want || n.ParentTaskID != parent.TaskID || !sameIDs {
				b.Errorf("got %s under %s, want %s under %s", n.Payload, n.ParentTaskID, want, parent.TaskID)
			}
		}
	})
}

func TestACancelEndsTheHandlersContext(t *testing.T) {
	eachFormat(t, func(b *bench) {
		started, causes := make(chan struct{}, 2), make(chan error, 2)
		b.run(b.describe("worker", func(ctx context.Context, _ *agent.Task) (any, error) {
			started <- struct{}{}
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return nil, ctx.Err()
		}))
		id := must(b.Submit(b.ctx, to("worker", `{}`))).TaskID
		receive(b, started)
		must(b.Cancel(b.ctx, id))
		if cause := receive(b, causes); protocol.CodeOf(cause) != protocol.CodeTaskCancelled {
			b.Errorf("after a cancel: %v", cause)
		}
	})
}

func TestTheLargestEnvelopeGoesBothWays(t *testing.T) {
	eachFormat(t, func(b *bench) {
		b.run(b.describe("worker", func(_ context.Context, task *agent.Task) (any, error) {
			return task.Text()[:len(task.Text())-1000], nil
		}))
		text := strings.Repeat("<", protocol.MaxEnvelopeBytes-100) // the router's fields take it past the limit
		b.expectReply(to("worker", `"`+text+`"`), `{"answer":"`+text[1000:]+`"}`)
	})
}

func TestEventsCarryTheAttemptThatTheyBelongTo(t *testing.T) {
	b := newBench(t, protocol.FormatJSON)
	b.run(b.describe("worker", func(ctx context.Context, task *agent.Task) (any, error) {
		err := task.Progress(ctx, fmt.Sprint("attempt ", task.Metadata.Attempt))
		if err != nil || task.Metadata.Attempt > 1 {
			return "done", err
		}
		return nil, protocol.Errorf(protocol.CodeAgentUnavailable, "once more")
	}))
	task := b.expectOutcome(must(b.Submit(b.ctx, to("worker", `{}`))).TaskID, protocol.TaskSucceeded)
	recorded := slices.ContainsFunc(task.History, func(h protocol.HistoryEntry) bool {
		return strings.Contains(string(h.Payload), "attempt 2")
	})
	if !recorded || task.Result.Metadata.Attempt != 2 {
		t.Errorf("the result is of attempt %d, after %+v", task.Result.Metadata.Attempt, task.History)
	}
}
