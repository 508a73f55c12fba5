package adapter

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/thinking"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// answerText collects the pieces of an answer, passes them on, and keeps the reply within its limit.
type answerText struct {
	// stream is nil if nobody asked the agent to stream.
	stream delivery.Stream
	text   strings.Builder
	// size also counts what the reply holds beside the text.
	size int
	// halfCharacter is the escape of a UTF-16 surrogate whose partner is in the next piece.
	halfCharacter string
}

// add takes the next piece, which is valid UTF-8. An empty one only shows that the agent lives.
func (a *answerText) add(piece string) error {
	return a.take(piece, len(piece))
}

// addAside counts bytes of the reply that are not its text, such as a tool call. They show that the agent lives.
func (a *answerText) addAside(size int) error {
	return a.take("", size)
}

func (a *answerText) take(piece string, size int) error {
	a.size += size
	if a.size > protocol.MaxEnvelopeBytes {
		return replyTooLarge()
	}
	a.text.WriteString(piece)
	if a.stream != nil {
		a.stream.Piece(piece)
	}
	return nil
}

func (a *answerText) progress(payload json.RawMessage) {
	if a.stream != nil {
		a.stream.Progress(payload)
	}
}

// String gives the pieces so far, joined.
func (a *answerText) String() string { return a.text.String() }

// decode gives the text of a piece that is a JSON string. An agent in JavaScript or Java may cut a piece between the
// two halves of a character, such as an emoji. The first half then waits for the next piece.
func (a *answerText) decode(piece gjson.Result) string {
	const escapeBytes = len(`\ud83d`)
	if a.halfCharacter != "" {
		piece = gjson.Parse(`"` + a.halfCharacter + piece.Raw[1:])
		a.halfCharacter = ""
	}
	text, undecoded := strings.CutSuffix(piece.Str, "\uFFFD")
	quoted := strings.TrimSuffix(piece.Raw, `"`)
	last := strings.ToLower(quoted[max(0, len(quoted)-escapeBytes):])
	if undecoded && last >= `\ud800` && last <= `\udbff` {
		a.halfCharacter = last
		return text
	}
	return piece.Str
}

// modelText is the answerText of a model, whose think blocks are no part of its answer.
type modelText struct {
	answerText
	filter thinking.Filter
	// written still has the think blocks.
	written strings.Builder
}

// addOutput takes the next piece that the model wrote. What it thinks counts towards the limit too.
func (m *modelText) addOutput(piece string) error {
	m.written.WriteString(piece)
	return m.take(m.filter.Write(piece), len(piece))
}

// end passes on what was held back in case it began a think block.
func (m *modelText) end() error {
	return m.take(m.filter.End(), 0)
}
