package a2amodel

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// Apply changes a task by an event, as the official servers do.
func (t *Task) Apply(e Event) {
	switch {
	case e.Task != nil:
		*t = *e.Task
		t.Artifacts, t.History = slices.Clone(t.Artifacts), slices.Clip(t.History)
	case e.Status != nil:
		t.ID, t.ContextID = cmp.Or(t.ID, e.Status.TaskID), cmp.Or(t.ContextID, e.Status.ContextID)
		t.SetStatus(e.Status.Status)
		t.Metadata = t.Metadata.With(e.Status.Metadata)
	case e.Artifact != nil:
		t.ID, t.ContextID = cmp.Or(t.ID, e.Artifact.TaskID), cmp.Or(t.ContextID, e.Artifact.ContextID)
		t.Status.State = cmp.Or(t.Status.State, Working) // An artifact may be the first that a server sends.
		t.updateArtifact(e.Artifact)
	}
}

// SetStatus moves the message of the status before into the history.
func (t *Task) SetStatus(status Status) {
	if t.Status.Message != nil {
		t.History = append(t.History, *t.Status.Message)
	}
	t.Status = status
}

// ArtifactIndex is the position of the artifact with an id, or -1.
func (t *Task) ArtifactIndex(id string) int {
	return slices.IndexFunc(t.Artifacts, func(a Artifact) bool { return a.ID == id })
}

func (t *Task) updateArtifact(update *ArtifactUpdate) {
	given := update.Artifact
	given.Parts = slices.Clip(given.Parts)
	switch i := t.ArtifactIndex(given.ID); {
	case i < 0:
		t.Artifacts = append(t.Artifacts, given)
	case update.Append:
		held := &t.Artifacts[i]
		held.Parts, held.Metadata = append(held.Parts, given.Parts...), held.Metadata.With(given.Metadata)
	default:
		t.Artifacts[i] = given
	}
}

// Changes gives the updates that bring a client from one view of a task to a later one.
func Changes(from, to Task) (events []Event) {
	add := func(a Artifact, appends bool) {
		update := &ArtifactUpdate{TaskID: to.ID, ContextID: to.ContextID, Artifact: a, Append: appends}
		update.LastChunk = !to.Status.State.Active() && !to.Status.State.Interrupted()
		events = append(events, Event{Artifact: update})
	}
	for _, old := range from.Artifacts {
		emptied := Artifact{ID: old.ID, Parts: []Part{TextPart("")}} // A2A has no way to remove an artifact.
		if to.ArtifactIndex(old.ID) < 0 && !same(old, emptied) {
			add(emptied, false)
		}
	}
	for _, artifact := range to.Artifacts {
		rest, continues := artifact.after(from)
		if !continues {
			add(artifact, false)
		} else if len(rest) > 0 {
			add(Artifact{ID: artifact.ID, Parts: rest}, true)
		}
	}
	status := &StatusUpdate{TaskID: to.ID, ContextID: to.ContextID, Status: to.Status}
	if !same(from.Metadata.With(to.Metadata), from.Metadata) {
		status.Metadata = to.Metadata
	}
	if status.Metadata != nil || from.Status.State != to.Status.State || !same(from.Status.Message, to.Status.Message) {
		events = append(events, Event{Status: status})
	}
	return events
}

// after gives the parts that an artifact has gained since an earlier view of its task, if that is all that changed.
func (a Artifact) after(earlier Task) (rest []Part, continues bool) {
	i := earlier.ArtifactIndex(a.ID)
	if i < 0 || len(earlier.Artifacts[i].Parts) > len(a.Parts) {
		return nil, false
	}
	had := len(earlier.Artifacts[i].Parts)
	a.Parts, rest = a.Parts[:had], a.Parts[had:]
	return rest, same(a, earlier.Artifacts[i])
}

func same[T any](a, b T) bool { return bytes.Equal(jsontext.Raw(a), jsontext.Raw(b)) }

// With gives the metadata with more keys, which replace those that it has. It changes neither.
func (m Metadata) With(more Metadata) Metadata {
	if len(more) == 0 {
		return m
	}
	merged := make(Metadata, len(m)+len(more))
	maps.Copy(merged, m)
	maps.Copy(merged, more)
	return merged
}
