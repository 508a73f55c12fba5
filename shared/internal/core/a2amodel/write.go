package a2amodel

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/lists"
)

// The legacy types are A2A 0.3. Their own fields hide those of the 1.0 type that they embed.
type (
	legacyTask struct {
		Task
		Kind      string           `json:"kind"`
		Status    legacyStatus     `json:"status"`
		Artifacts []legacyArtifact `json:"artifacts,omitempty"`
		History   []legacyMessage  `json:"history,omitempty"`
	}
	legacyStatus struct {
		State     string         `json:"state"`
		Message   *legacyMessage `json:"message,omitempty"`
		Timestamp time.Time      `json:"timestamp,omitzero"`
	}
	legacyArtifact struct {
		Artifact
		Parts []legacyPart `json:"parts"`
	}
	legacyMessage struct {
		Message
		Kind  string       `json:"kind,omitempty"`
		Parts []legacyPart `json:"parts,omitempty"`
		// Content is REST's name for Parts.
		Content []legacyPart `json:"content,omitempty"`
	}
	legacyPart struct {
		Kind     string          `json:"kind,omitempty"`
		Text     *string         `json:"text,omitempty"`
		Data     json.RawMessage `json:"data,omitempty"`
		File     *legacyFile     `json:"file,omitempty"`
		Metadata Metadata        `json:"metadata,omitempty"`
	}
	legacyFile struct {
		Name     string  `json:"name,omitempty"`
		MimeType string  `json:"mimeType,omitempty"`
		URI      string  `json:"uri,omitempty"`
		Bytes    *string `json:"bytes,omitempty"`
		// These are REST's names for URI and Bytes.
		WithURI   string  `json:"fileWithUri,omitempty"`
		WithBytes *string `json:"fileWithBytes,omitempty"`
	}
)

// WriteMessage encodes a message in the dialect.
func (d Dialect) WriteMessage(m Message) json.RawMessage {
	if !d.Legacy {
		return jsontext.Raw(m)
	}
	return jsontext.Raw(d.legacyMessage(m))
}

// WriteLegacyTask encodes a task as JSON-RPC and push notifications have it in 0.3.
func WriteLegacyTask(t Task) json.RawMessage {
	d := Dialect{Legacy: true}
	state := strings.ToLower(strings.TrimPrefix(string(t.Status.State), "TASK_STATE_"))
	status := legacyStatus{State: strings.ReplaceAll(state, "_", "-"), Timestamp: t.Status.Timestamp}
	if t.Status.Message != nil {
		status.Message = new(d.legacyMessage(*t.Status.Message))
	}
	artifact := func(a Artifact) legacyArtifact { return legacyArtifact{a, lists.Map(a.Parts, d.legacyPart)} }
	return jsontext.Raw(legacyTask{
		Task: t, Kind: "task", Status: status,
		Artifacts: lists.Map(t.Artifacts, artifact), History: lists.Map(t.History, d.legacyMessage),
	})
}

func (d Dialect) legacyMessage(m Message) legacyMessage {
	parts := lists.Map(m.Parts, d.legacyPart)
	if d.REST {
		return legacyMessage{Message: m, Content: parts}
	}
	m.Role = strings.ToLower(strings.TrimPrefix(m.Role, "ROLE_"))
	return legacyMessage{Message: m, Kind: "message", Parts: parts}
}

func (d Dialect) legacyPart(p Part) legacyPart {
	part := legacyPart{Metadata: p.Metadata}
	switch {
	case p.IsFile():
		part.Kind, part.File = "file", d.legacyFile(p)
	case p.Data != nil:
		part.Kind, part.Data = "data", p.Data
		if !gjson.ParseBytes(p.Data).IsObject() {
			part.Data = jsontext.Raw(Metadata{"value": p.Data})
			part.Metadata = p.Metadata.With(Metadata{wrapMark: json.RawMessage("true")})
		}
		if d.REST {
			part.Data = jsontext.Raw(Metadata{"data": part.Data})
		}
	default:
		part.Kind, part.Text = "text", new(p.text())
	}
	if d.REST {
		part.Kind = ""
	}
	return part
}

func (d Dialect) legacyFile(p Part) *legacyFile {
	file := &legacyFile{Name: p.Filename, MimeType: p.MediaType}
	switch {
	case !d.REST:
		file.URI, file.Bytes = p.URL, p.Raw
	case p.Raw != nil:
		file.WithBytes = new(base64.StdEncoding.EncodeToString([]byte(*p.Raw))) // The official SDKs encode twice.
	default:
		file.WithURI = p.URL
	}
	return file
}
