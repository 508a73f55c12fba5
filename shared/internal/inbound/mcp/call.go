package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/inbound"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const waitForTask = "call " + taskTool + " with this task_id and a wait; do not send the request again"

// callTool gives a refusal or a failed task as the tool's result, where a model can read it.
func (c caller) callTool(ctx context.Context, params *mcp.CallToolParamsRaw) (mcp.Result, error) {
	var t protocol.Task
	arguments, ignored, err := c.tidy(params.Name, params.Arguments)
	if err == nil {
		t, err = c.run(ctx, params.Name, arguments)
	}
	if unknown, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return nil, unknown
	}
	shown := outcome{
		Status: t.Status, Error: t.Error, Agent: t.Receiver,
		TaskID: t.TaskID, CorrelationID: t.CorrelationID, TraceID: t.TraceID,
	}
	switch {
	case err != nil:
		shown = outcome{Error: c.api.Refusal(ctx, err)}
		if known := intake.InterruptionOf(err); known != nil {
			shown.TaskID, shown.CorrelationID, shown.TraceID = known.TaskID, known.CorrelationID, known.TraceID
			shown.Next = waitForTask
		}
	case t.Status == protocol.TaskInputRequired:
		shown.Next = "answer by calling " + askTool + " with this task_id"
	case t.Approval.Pending():
		shown.Next = "a person must first approve this under policy " + t.Approval.Policy + "; " + waitForTask
	case !t.Status.Terminal():
		shown.Next = waitForTask
	}
	if t.Result != nil {
		shown.Payload = t.Result.Payload
	}
	shown.Ignored = ignored
	text := jsontext.Raw(shown)
	content := []mcp.Content{&mcp.TextContent{Text: string(text)}}
	return &mcp.CallToolResult{Content: content, StructuredContent: text, IsError: shown.Error != nil}, nil
}

// outcome is the result of every tool. A refusal has only Error.
type outcome struct {
	Status protocol.TaskStatus `json:"status,omitempty"`
	// Payload is the agent's answer or question.
	Payload json.RawMessage `json:"payload,omitempty"`
	Error   *protocol.Error `json:"error,omitempty"`
	// Next tells a model what to do about a task that is still open.
	Next          string `json:"next,omitempty"`
	TaskID        string `json:"task_id,omitempty"`
	Agent         string `json:"agent,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	TraceID       string `json:"trace_id,omitempty"`
	// Ignored names the arguments that the tool does not have, so that a model can see a misspelt one.
	Ignored []string `json:"ignored_arguments,omitempty"`
}

func (c caller) run(ctx context.Context, tool string, arguments json.RawMessage) (protocol.Task, error) {
	switch tool {
	case askTool:
		return c.ask(ctx, arguments)
	case taskTool:
		return c.readTask(ctx, arguments)
	}
	offer := c.offer
	if offer == nil || toolName(offer.Name) != tool {
		unknown := &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %.128q", tool)}
		return protocol.Task{}, cmp.Or[error](c.lookupErr, unknown)
	}
	if wrapped(offer.Schema) {
		arguments = json.RawMessage(gjson.GetBytes(arguments, "payload").Raw)
		if len(arguments) == 0 {
			return protocol.Task{}, httpapi.Invalid("the argument payload is missing")
		}
	}
	// The request names a capability and no receiver, so that the operator's rules still apply.
	labels := map[string]string{task.CapabilityLabel: offer.Name}
	return c.send(ctx, protocol.Envelope{Intent: offer.Name, Labels: labels, Payload: arguments})
}

func (c caller) ask(ctx context.Context, arguments json.RawMessage) (protocol.Task, error) {
	given, err := read[struct {
		Question      string          `json:"question"`
		Payload       json.RawMessage `json:"payload"`
		Receiver      string          `json:"receiver"`
		TaskID        string          `json:"task_id"`
		CorrelationID string          `json:"correlation_id"`
		MsgID         string          `json:"msg_id"`
	}](arguments)
	if err != nil {
		return protocol.Task{}, err
	}
	payload := gjson.ParseBytes(given.Payload)
	switch {
	case payload.Type == gjson.Null && given.Question == "":
		return protocol.Task{}, httpapi.Invalid("give a question, a payload or both")
	case payload.Type == gjson.Null:
		given.Payload = json.RawMessage(`{}`)
	case !payload.IsObject():
		return protocol.Task{}, httpapi.Invalid("payload must be an object")
	case given.Question != "" && payload.Get("question").Exists() && payload.Get("question").Str != given.Question:
		return protocol.Task{}, httpapi.Invalid("question and payload.question differ; give one of them")
	}
	if given.Question != "" {
		// Setting a fixed key in an object cannot fail.
		given.Payload, _ = sjson.SetRawBytes(given.Payload, "question", jsontext.Raw(given.Question))
	}
	return c.send(ctx, protocol.Envelope{
		MsgID: given.MsgID, CorrelationID: given.CorrelationID, TaskID: given.TaskID,
		Receiver: given.Receiver, Payload: given.Payload,
	})
}

// send checks a request against an envelope's limits, sends it and waits for its task.
func (c caller) send(ctx context.Context, request protocol.Envelope) (t protocol.Task, err error) {
	if err := c.by.CheckSend(); err != nil {
		return t, err
	}
	// With a msg_id, the router never forwards the request without storing a task for it.
	request.MsgID = cmp.Or(strings.TrimSpace(request.MsgID), task.RandomID("m_"))
	request, err = protocol.ParseEnvelope(jsontext.Raw(request))
	if err != nil {
		return t, err
	}
	if c.progress == nil {
		return inbound.Ask(ctx, c.api.Services, c.by, request)
	}
	stream, err := inbound.Watch(ctx, c.api.Services, c.by, request)
	if err != nil {
		return t, err
	}
	return c.progress.follow(ctx, stream), nil
}

func (c caller) readTask(ctx context.Context, arguments json.RawMessage) (protocol.Task, error) {
	given, err := read[struct {
		TaskID string           `json:"task_id"`
		Wait   protocol.Seconds `json:"wait"`
	}](arguments)
	switch {
	case err != nil:
		return protocol.Task{}, err
	case given.TaskID == "" || len(given.TaskID) > protocol.MaxIDBytes:
		return protocol.Task{}, httpapi.Invalid("task_id must be given, in at most %d bytes", protocol.MaxIDBytes)
	case given.Wait < 0:
		return protocol.Task{}, httpapi.Invalid("wait must not be negative")
	}
	wait := min(given.Wait, protocol.MaxTaskTimeout).Duration()
	if c.progress == nil || wait == 0 {
		return c.api.Query.Task(ctx, c.by, given.TaskID, wait)
	}
	stream, err := c.api.Streams.FollowTurn(ctx, c.by, given.TaskID)
	if err != nil {
		return protocol.Task{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return c.progress.follow(ctx, stream), nil
}
