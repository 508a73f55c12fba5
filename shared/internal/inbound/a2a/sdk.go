package a2a

import (
	"bytes"
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/lists"
)

// This file gives the router's A2A objects the SDK's types, which its transports write in the client's dialect.

func sdkEvent(e a2amodel.Event) a2a.Event {
	switch {
	case e.Task != nil:
		return sdkTask(*e.Task, nil)
	case e.Message != nil:
		return sdkMessage(*e.Message)
	case e.Status != nil:
		return &a2a.TaskStatusUpdateEvent{
			TaskID: a2a.TaskID(e.Status.TaskID), ContextID: e.Status.ContextID,
			Status: sdkStatus(e.Status.Status), Metadata: sdkMetadata(e.Status.Metadata),
		}
	default:
		update := e.Artifact
		return &a2a.TaskArtifactUpdateEvent{
			TaskID: a2a.TaskID(update.TaskID), ContextID: update.ContextID, Artifact: sdkArtifact(update.Artifact),
			Append: update.Append, LastChunk: update.LastChunk, Metadata: sdkMetadata(update.Metadata),
		}
	}
}

// sdkTask gives a task with the last messages of its history, or all of them.
func sdkTask(t a2amodel.Task, historyLength *int) *a2a.Task {
	if historyLength != nil {
		t.History = t.History[max(0, len(t.History)-*historyLength):]
	}
	return &a2a.Task{
		ID: a2a.TaskID(t.ID), ContextID: t.ContextID, Status: sdkStatus(t.Status), Metadata: sdkMetadata(t.Metadata),
		Artifacts: lists.Map(t.Artifacts, sdkArtifact), History: lists.Map(t.History, sdkMessage),
	}
}

func sdkStatus(s a2amodel.Status) a2a.TaskStatus {
	status := a2a.TaskStatus{State: a2a.TaskState(s.State)}
	if s.Message != nil {
		status.Message = sdkMessage(*s.Message)
	}
	if !s.Timestamp.IsZero() {
		status.Timestamp = &s.Timestamp
	}
	return status
}

func sdkArtifact(a a2amodel.Artifact) *a2a.Artifact {
	return &a2a.Artifact{
		ID: a2a.ArtifactID(a.ID), Name: a.Name, Description: a.Description, Parts: lists.Map(a.Parts, sdkPart),
		Metadata: sdkMetadata(a.Metadata), Extensions: a.Extensions,
	}
}

func sdkMessage(m a2amodel.Message) *a2a.Message {
	return &a2a.Message{
		ID: m.ID, TaskID: a2a.TaskID(m.TaskID), ContextID: m.ContextID, Role: a2a.MessageRole(m.Role),
		Parts: lists.Map(m.Parts, sdkPart), Metadata: sdkMetadata(m.Metadata), Extensions: m.Extensions,
		ReferenceTasks: lists.Map(m.References, func(id string) a2a.TaskID { return a2a.TaskID(id) }),
	}
}

func sdkPart(p a2amodel.Part) *a2a.Part {
	part := &a2a.Part{Content: a2a.Text(""), Filename: p.Filename, MediaType: p.MediaType}
	part.Metadata = sdkMetadata(p.Metadata)
	switch {
	case p.URL != "":
		part.Content = a2a.URL(p.URL)
	case p.Raw != nil:
		content, isBase64 := a2amodel.DecodeBytes(*p.Raw)
		if !isBase64 {
			content = []byte(*p.Raw) // The SDK does the same for a server that has not encoded its file.
		}
		part.Content = a2a.Raw(content)
	case p.Data != nil:
		part.Content = a2a.Data{Value: exactValue(p.Data)}
	case p.Text != nil:
		part.Content = a2a.Text(*p.Text)
	}
	return part
}

func sdkMetadata(m a2amodel.Metadata) map[string]any {
	if len(m) == 0 {
		return nil
	}
	metadata := make(map[string]any, len(m))
	for key, value := range m {
		metadata[key] = value
	}
	return metadata
}

// exactValue decodes JSON and rounds no number. The SDK's 0.3 transport recognises an object only if it is a map.
func exactValue(data json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It was checked when it arrived.
	return value
}
