package telemetry

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/spend"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Hop is what the events about a message have in common.
type Hop struct {
	Message protocol.Envelope
	Stage   protocol.Stage
	Agent   string
	Status  protocol.TaskStatus
	Latency time.Duration
	// Err is set if the message was refused or could not be delivered. Only its code is logged.
	Err error
	// Failure is the code of the error that an agent has answered with, or that a task has ended in.
	Failure protocol.Code
	// Span, Began and Usage are needed only where spans are exported.
	Span  task.SpanIDs
	Began time.Time
	Usage protocol.Usage
}

func (h *Hop) record(level slog.Level, title, direction string) slog.Record {
	status := string(cmp.Or(h.Status, "delivered"))
	if h.Err != nil {
		level, status = slog.LevelWarn, string(Code(h.Err))
	}
	e := &h.Message
	line := slog.NewRecord(time.Now(), level, title, 0)
	line.AddAttrs(
		slog.String("direction", direction), slog.String("trace_id", e.TraceID),
		slog.String("correlation_id", e.CorrelationID), slog.String("msg_id", e.MsgID),
		slog.String("task_id", e.TaskID), slog.String("msg_type", string(e.MsgType)), slog.String("sender", e.Sender),
		slog.String("intent", cmp.Or(e.Intent, e.Metadata.Intent)), slog.String("stage", string(h.Stage)),
		slog.String("rule", e.Metadata.Rule), slog.String("agent", h.Agent), slog.String("status", status),
		slog.Float64("latency_ms", taskview.Milliseconds(h.Latency)),
	)
	return line
}

// Code is the code under which an error is logged. An error without one comes from the store or a queue.
func Code(err error) protocol.Code {
	return cmp.Or(protocol.CodeOf(err), protocol.CodeStoreUnavailable)
}

// Received is a request or an event that the router accepted or refused.
type Received struct{ Hop }

func (e Received) tell(o Observer)   { o.Received(e) }
func (e Received) line() slog.Record { return e.record(slog.LevelInfo, "message", "in") }

func (e Received) samples() []Sample {
	return []Sample{countIf("Requests", e.Message.MsgType == protocol.TypeRequest), countIf("Refusals", e.Err != nil)}
}

// Called is a call to an agent, a reply_to address or a hook.
type Called struct {
	Hop
	Purpose delivery.Purpose
	Format  protocol.Format
	Model   string
}

func (e Called) tell(o Observer)   { o.Called(e) }
func (e Called) line() slog.Record { return e.record(slog.LevelInfo, "message", "out") }

func (e Called) samples() []Sample {
	return []Sample{duration("AgentLatency", e.Latency), countIf("AgentErrors", e.Err != nil)}
}

// Probed is a health check of an agent. It has no metrics, so that it does not distort those of real calls.
type Probed struct{ Hop }

func (e Probed) tell(Observer)     {}
func (e Probed) line() slog.Record { return e.record(slog.LevelDebug, "probe", "out") }
func (e Probed) samples() []Sample { return nil }

// Finished is a task that has reached its outcome.
type Finished struct {
	Hop
	// Branch is set for a branch of a fan-out. It has a span, but only its parent is logged and counted.
	Branch bool
}

func (e Finished) tell(o Observer)   { o.Finished(e) }
func (e Finished) line() slog.Record { return e.record(slog.LevelInfo, "task", "out") }

func (e Finished) samples() []Sample {
	return []Sample{duration("TaskLatency", e.Latency), countIf("TasksFailed", e.Status == protocol.TaskFailed)}
}

// Spent is a write that has added to a task's usage. It is observed, and not logged.
type Spent struct{ Before, After spend.Ledger }

func (e Spent) tell(o Observer) { o.Spent(e) }

// Swept is what one sweep found. It is also the answer of the sweep function.
type Swept struct {
	Agents        int `json:"agents"`
	AgentsOffline int `json:"agents_offline"`
	// Recovered counts the overdue tasks that were taken up.
	Recovered int `json:"recovered"`
	// DeadLetters counts those that wait, up to 100.
	DeadLetters int `json:"dead_letters"`
}

func (e Swept) tell(Observer) {}

func (e Swept) line() slog.Record {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "sweep", 0)
	line.Add("agents", e.Agents, "agents_offline", e.AgentsOffline)
	line.Add("recovered", e.Recovered, "dead_letters", e.DeadLetters)
	return line
}

func (e Swept) samples() []Sample {
	return []Sample{
		count("Sweeps", 1), count("Agents", e.Agents), count("AgentsOffline", e.AgentsOffline),
		count("DeadLetters", e.DeadLetters), count("TasksRecovered", e.Recovered),
	}
}
