package router

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The log has a "message" line for each message in and out, and a "task" line for each outcome.
// Metrics are made from them. No line holds a payload, or an error text that could quote one.

type logLine struct {
	direction string
	message   protocol.Envelope
	stage     protocol.Stage
	agent     string
	status    string
	latency   time.Duration
}

func (r *Router) write(ctx context.Context, level slog.Level, title string, line logLine) {
	if !r.log.Enabled(ctx, level) {
		return
	}
	e := &line.message
	// Going to the handler directly spares the lookup of the caller's source line.
	record := slog.NewRecord(r.clock(), level, title, 0)
	record.AddAttrs(
		slog.String("direction", line.direction), slog.String("trace_id", e.TraceID), slog.String("correlation_id", e.CorrelationID),
		slog.String("msg_id", e.MsgID), slog.String("task_id", e.TaskID), slog.String("msg_type", string(e.MsgType)),
		slog.String("sender", e.Sender), slog.String("intent", cmp.Or(e.Intent, e.Metadata.Intent)), slog.String("stage", string(line.stage)),
		slog.String("rule", e.Metadata.Rule), slog.String("agent", line.agent), slog.String("status", line.status),
		slog.Float64("latency_ms", task.Milliseconds(line.latency)),
	)
	_ = r.log.Handler().Handle(ctx, record) // there is nowhere to report a log that fails
}

func codeOf(err error) string {
	return string(cmp.Or(protocol.CodeOf(err), protocol.CodeStoreUnavailable))
}

func (r *Router) logRequest(ctx context.Context, request protocol.Envelope, h *handle, err error) {
	if err != nil {
		request.TaskID = ""
		r.write(ctx, slog.LevelWarn, "message", logLine{direction: "in", message: request, status: codeOf(err)})
		return
	}
	message := h.Message()
	message.MsgID = request.MsgID
	r.write(ctx, slog.LevelInfo, "message", logLine{direction: "in", message: message, stage: h.Leg().Stage, agent: h.Agent(), status: string(h.Status)})
}

func (r *Router) logEvent(ctx context.Context, event protocol.Envelope, h *handle, err error) {
	line := logLine{direction: "in", message: event, agent: event.Sender}
	if err != nil {
		line.status = codeOf(err)
		r.write(ctx, slog.LevelWarn, "message", line)
		return
	}
	line.message.TaskID, line.message.TraceID, line.message.CorrelationID = h.ID, h.Request.TraceID, h.Request.CorrelationID
	line.status = string(h.Status)
	r.write(ctx, slog.LevelInfo, "message", line)
}

func (r *Router) logCall(ctx context.Context, call delivery.Call, stage protocol.Stage, reply delivery.Reply, err error, took time.Duration) {
	line, level := logLine{direction: "out", message: call.Envelope, stage: stage, agent: call.Agent.ID, status: "delivered", latency: took}, slog.LevelInfo
	switch {
	case err != nil:
		line.status, level = codeOf(err), slog.LevelWarn
	case call.Purpose == delivery.Probe:
		level = slog.LevelDebug
	case reply.Envelope != nil && (call.Purpose == delivery.Work || call.Purpose == delivery.Poll):
		line.status = string(cmp.Or(task.Report{Envelope: *reply.Envelope, Opaque: reply.Opaque}.Status(), protocol.TaskRunning))
	}
	title := "message"
	if call.Purpose == delivery.Probe {
		title = "probe"
	}
	r.write(ctx, level, title, line)
}

func (r *Router) logOutcome(ctx context.Context, t *task.Task) {
	message := t.Message()
	message.MsgType = protocol.TypeResponse
	line := logLine{direction: "out", message: message, stage: t.Leg().Stage, agent: t.Agent(), status: string(t.Status), latency: t.FinishedAt.Sub(t.CreatedAt)}
	if t.Error != nil {
		line.message.MsgType = protocol.TypeError
	}
	r.write(ctx, slog.LevelInfo, "task", line)
}
