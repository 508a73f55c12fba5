package protocol

import (
	"encoding/json"
	"time"
)

// Version is the protocol version that the router writes. It reads any 1.x.
const Version = "1.0"

// MsgType says what an envelope is for.
type MsgType string

// The message types. "query" is read as TypeRequest.
const (
	TypeRequest  MsgType = "request"
	TypeResponse MsgType = "response"
	TypeEvent    MsgType = "event"
	TypeError    MsgType = "error"
)

// Priority orders queued work.
type Priority string

// The priorities. Empty means PriorityNormal.
const (
	PriorityNormal Priority = "normal"
	PriorityHigh   Priority = "high"
)

// Envelope is the one message that agents and the router exchange. A sender needs only Payload.
type Envelope struct {
	ProtocolVersion string `json:"protocol_version,omitempty"`
	// MsgID, with Sender, is the idempotency key.
	MsgID string `json:"msg_id,omitempty"`
	// CorrelationID names the conversation.
	CorrelationID string `json:"correlation_id,omitempty"`
	TraceID       string `json:"trace_id,omitempty"`
	TaskID        string `json:"task_id,omitempty"`
	ParentTaskID  string `json:"parent_task_id,omitempty"`
	Sender        string `json:"sender,omitempty"`
	// Receiver is an agent id or "role:<capability>". Empty or "router" lets the router choose.
	Receiver  string            `json:"receiver,omitempty"`
	MsgType   MsgType           `json:"msg_type,omitempty"`
	Intent    string            `json:"intent,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Timestamp time.Time         `json:"timestamp,omitzero"`
	Priority  Priority          `json:"priority,omitempty"`
	// AllowTools is true when nil. Once false it stays false down the chain.
	AllowTools *bool `json:"allow_tools,omitempty"`
	// Timeout sets the task's deadline.
	Timeout Seconds `json:"timeout,omitempty"`
	// ReplyTo is a URL or SQS queue URL for the task's notices.
	ReplyTo string          `json:"reply_to,omitempty"`
	Payload json.RawMessage `json:"payload"`
	// RawPayload is an agent's original output, where an adapter converted it.
	RawPayload json.RawMessage `json:"raw_payload,omitempty"`
	// Context is a JSON object of meaning shared between agents.
	Context  json.RawMessage `json:"context,omitempty"`
	Metadata Metadata        `json:"metadata,omitzero"`
	// Extra holds the other top-level fields, among them "stream" and "delta". The router passes them on.
	Extra map[string]json.RawMessage `json:"-"`
}

// Metadata describes a message's way through the router.
type Metadata struct {
	// Intent and IntentScore keep a classification for later hops.
	Intent      string  `json:"intent,omitempty"`
	IntentScore float64 `json:"intent_score,omitempty"`
	// The router sets Rule, Attempt, Path, ContextTrimmed and Unrecorded. It overwrites a sender's values.
	Rule           string   `json:"rule,omitempty"`
	Attempt        int      `json:"attempt,omitempty"`
	Path           []string `json:"path,omitempty"`
	ContextTrimmed bool     `json:"context_trimmed,omitempty"`
	Unrecorded     bool     `json:"unrecorded,omitempty"`
	// Notes holds every other key that the sender put into the metadata.
	Notes map[string]json.RawMessage `json:"-"`
}

// ToolsAllowed reports whether the receiver may call tools.
func (e Envelope) ToolsAllowed() bool { return e.AllowTools == nil || *e.AllowTools }
