package adapter

import (
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// A streaming agent appends a part for each token. Past maxSeparateParts they are joined, to bound the memory.
const (
	maxSeparateParts = 10_000
	joinedPartBytes  = 4 << 10
)

// a2aTask is a server's task, put together from the events of its stream. Of its history it keeps the last message,
// which is the answer of a task that ends without a word.
type a2aTask struct {
	a2amodel.Task
	// tallies has an entry for each artifact, by its id.
	tallies map[string]*artifactTally
}

// artifactTally spares reading an artifact's parts again for each that is appended.
type artifactTally struct {
	text strings.Builder
	size int
	// whole says that the last chunk has come.
	whole bool
}

func (t *a2aTask) apply(event a2amodel.Event) {
	history, wasAsking := t.History, t.Status.State.Interrupted()
	t.Apply(event)
	switch {
	case event.Task != nil:
		t.tallyAll()
	case event.Artifact != nil:
		t.tallyUpdate(event.Artifact)
	case wasAsking:
		t.History = history // A question is in the history already, with the sender's answer after it.
	}
	t.History = t.History[max(0, len(t.History)-1):]
}

func (t *a2aTask) tallyAll() {
	before := t.tallies
	t.tallies = map[string]*artifactTally{}
	for _, artifact := range t.Artifacts {
		tally := newTally(artifact)
		tally.whole = before[artifact.ID] != nil && before[artifact.ID].whole // A whole task does not say that.
		t.tallies[artifact.ID] = tally
	}
}

func (t *a2aTask) tallyUpdate(update *a2amodel.ArtifactUpdate) {
	given := update.Artifact
	if t.tallies == nil {
		t.tallies = map[string]*artifactTally{}
	}
	if tally := t.tallies[given.ID]; tally != nil && update.Append {
		tally.size += len(jsontext.Raw(given.Metadata)) - len("null")
		tally.add(given.Parts)
		joinLastParts(&t.Artifacts[t.ArtifactIndex(given.ID)])
	} else {
		t.tallies[given.ID] = newTally(given)
	}
	t.tallies[given.ID].whole = update.LastChunk
}

func newTally(artifact a2amodel.Artifact) *artifactTally {
	tally := &artifactTally{}
	tally.add(artifact.Parts)
	artifact.Parts = nil
	tally.size += len(jsontext.Raw(artifact))
	return tally
}

func (a *artifactTally) add(parts []a2amodel.Part) {
	a.text.WriteString(a2amodel.Text(parts))
	for _, part := range parts {
		if isBareText(part) {
			a.size += len(*part.Text)
		} else {
			a.size += len(jsontext.Raw(part))
		}
	}
}

func isBareText(p a2amodel.Part) bool {
	return p.Text != nil && len(p.Metadata) == 0 && p.MediaType == "" && p.Filename == ""
}

func joinLastParts(artifact *a2amodel.Artifact) {
	for len(artifact.Parts) > maxSeparateParts {
		last := len(artifact.Parts) - 1
		first, second := artifact.Parts[last-1], artifact.Parts[last]
		if !isBareText(first) || !isBareText(second) || len(*first.Text) >= joinedPartBytes {
			return
		}
		artifact.Parts = append(artifact.Parts[:last-1], a2amodel.TextPart(*first.Text+*second.Text))
	}
}

// lacksStartOf reports whether an event appends to an artifact that the task does not have.
func (t *a2aTask) lacksStartOf(event a2amodel.Event) bool {
	return event.Artifact != nil && event.Artifact.Append && t.ArtifactIndex(event.Artifact.Artifact.ID) < 0
}

func (t *a2aTask) size() (bytes int) {
	for _, tally := range t.tallies {
		bytes += tally.size
	}
	return bytes + len(jsontext.Raw(t.Metadata))
}

// textSoFar is the beginning of the answer. It stops at an artifact whose text may still grow.
func (t *a2aTask) textSoFar() string {
	var content a2aContent
	for _, artifact := range t.Artifacts {
		tally := t.tallies[artifact.ID]
		if tally.text.Len() == 0 {
			continue
		}
		content.texts = append(content.texts, tally.text.String())
		if !tally.whole {
			break
		}
	}
	return content.text()
}

// result reads the task as if the server had sent it whole, so that the reply is the same as without a stream.
func (t *a2aTask) result(known a2aRemote) (a2aResult, error) {
	whole := t.Task
	whole.Artifacts = slices.Clone(whole.Artifacts)
	said := a2aEvent{Event: a2amodel.Event{Task: &whole}}
	if !whole.Status.State.Active() {
		said.written = string(jsontext.Raw(whole)) // Until then the artifacts do not count, and may be long.
	}
	return resultOf(said, known)
}
