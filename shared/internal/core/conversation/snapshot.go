package conversation

import (
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
)

// Snapshot is a conversation as it was read, with what has been added since.
type Snapshot struct {
	Conversation
	ID ID
	// Version is that of the stored record, or zero if there is none.
	Version int64
	// Unsaved says that the snapshot differs from the stored record.
	Unsaved bool
	// Begun says that the conversation has a record or a task, though perhaps no answer yet.
	Begun bool
}

// Update makes the conversation agree with a task as it stands at the given version. It may be repeated, and a version
// older than one that it has seen changes nothing.
func (s *Snapshot) Update(t *task.Task, version int64, settings config.Settings) {
	s.Begun = true
	s.Unsaved = s.update(t, version, settings) || s.Unsaved
	if !t.Open() {
		s.Unsaved = s.confirm(t, version) || s.Unsaved
	}
}

// Propose is Update for a version of the task that is not written yet, and which a rival may write first. It refuses
// to replace what a rival has proposed for that version, since it cannot know who will win.
//
// Say that an answer and a cancel both start from version 2, and the answer proposes first. The cancel is refused, and
// so puts a Remember entry in its task's outbox. If the answer's write of version 3 wins, the conversation is right. If
// the cancel's wins, its outbox calls Update, which removes the answer.
func (s *Snapshot) Propose(t *task.Task, version int64, settings config.Settings) (accepted bool) {
	if s.versionOf(t) == version && s.Clone().update(t, version, settings) {
		return false
	}
	changed := s.update(t, version, settings)
	s.Unsaved = s.confirm(t, version) || changed || s.Unsaved
	return true
}

// Drop stops waiting for a task that no longer exists.
func (s *Snapshot) Drop(taskID string) {
	awaited, asked := s.stopAwaiting(taskID), s.dropQuestion(taskID)
	s.Unsaved = s.Unsaved || awaited || asked
}

// Clone gives a copy that can be updated while the original is being read.
func (s *Snapshot) Clone() *Snapshot {
	clone := *s
	// A copy is made in order to add an exchange, so it has room for one.
	clone.Exchanges = append(make([]Exchange, 0, len(s.Exchanges)+1), s.Exchanges...)
	clone.Questions = slices.Clone(s.Questions)
	clone.Sessions, clone.Awaited = maps.Clone(s.Sessions), slices.Clone(s.Awaited)
	clone.Unanswered = slices.Clone(s.Unanswered)
	return &clone
}
