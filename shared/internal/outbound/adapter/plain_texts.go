package adapter

import (
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
)

// plainTexts keeps the pieces of each place apart. Beside the pieces of its answer, a stream may have a remark or the
// whole answer once more, and those are as a rule in another field.
type plainTexts struct {
	// stream gets the pieces of the first text. It is nil if nobody asked the agent to stream.
	stream delivery.Stream
	all    []*plainText
}

// plainText is the pieces that came in one place.
type plainText struct {
	modelText
	place  textPlace
	pieces int
}

// usualPlace is where the first piece was.
func (t *plainTexts) usualPlace() textPlace {
	if len(t.all) == 0 {
		return noText
	}
	return t.all[0].place
}

func (t *plainTexts) add(e plainEvent) error {
	text := t.textIn(e.place)
	piece := text.decode(e.text)
	if e.mark == endMark && text.isRepeatedBy(piece) {
		return nil
	}
	text.pieces++
	return text.addOutput(piece)
}

func (t *plainTexts) textIn(place textPlace) *plainText {
	i := slices.IndexFunc(t.all, func(text *plainText) bool { return text.place == place })
	if i >= 0 {
		return t.all[i]
	}
	text := &plainText{place: place}
	text.stream = t.stream
	if t.stream != nil && len(t.all) > 0 {
		text.stream = withoutText{t.stream}
	}
	t.all = append(t.all, text)
	return text
}

// end passes on what was held back in case it began a think block.
func (t *plainTexts) end() error {
	for _, text := range t.all {
		if err := text.end(); err != nil {
			return err
		}
	}
	return nil
}

// written is the text that came in the most pieces, or the first of those, with its think blocks.
func (t *plainTexts) written() string {
	if len(t.all) == 0 {
		return ""
	}
	return slices.MaxFunc(t.all, func(a, b *plainText) int { return a.weight() - b.weight() }).written.String()
}

// passOnRest sends what an answer adds to the pieces that have gone out. Other words show only in the result.
func (t *plainTexts) passOnRest(answer string) {
	var sent string
	if len(t.all) > 0 {
		sent = t.all[0].String()
	}
	rest, continues := strings.CutPrefix(answer, sent)
	if continues && t.stream != nil {
		t.stream.Piece(rest)
	}
}

// weight makes messages the answer only of a stream that has no other text.
func (t *plainText) weight() int {
	if t.place == inMessage {
		return 0
	}
	return t.pieces
}

// isRepeatedBy allows for a server that trims the whole text, or takes its think block out.
func (t *plainText) isRepeatedBy(piece string) bool {
	whole := strings.TrimSpace(piece)
	if whole == "" {
		return false
	}
	return whole == strings.TrimSpace(t.written.String()) || whole == strings.TrimSpace(t.String())
}
