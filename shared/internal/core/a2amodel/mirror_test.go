package a2amodel

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAMirrorLosesItsOldestMessagesToStayWithinTheLimit(t *testing.T) {
	large := []Part{TextPart(strings.Repeat("a", 400<<10))}
	task := Task{
		Artifacts: []Artifact{{ID: "a", Parts: large}},
		History:   []Message{{ID: "old", Parts: large}, {ID: "new", Parts: large}},
	}
	encoded := Mirror{Task: &task}.Encode()
	assert.LessOrEqual(t, len(encoded), protocol.MaxEnvelopeBytes)
	kept := ReadMirror(encoded).Task
	require.Len(t, kept.History, 1)
	assert.Equal(t, "new", kept.History[0].ID)
	assert.Len(t, kept.Artifacts, 1)
	assert.Len(t, task.History, 2)
}
