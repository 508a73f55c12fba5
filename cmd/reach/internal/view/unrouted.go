package view

import (
	"fmt"
	"strconv"
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// phraseWidth is generous, because people copy a phrase to teach it.
const phraseWidth = 160

// Unrouted writes the phrases that found no route, each with the intent that came closest.
func Unrouted(p *display.Printer, phrases []protocol.UnroutedPhrase) {
	now := time.Now()
	var rows []row
	for _, phrase := range phrases {
		var closest string
		if len(phrase.Closest) > 0 {
			closest = fmt.Sprintf("%s %.2f", phrase.Closest[0].Intent, phrase.Closest[0].Score)
		}
		rows = append(rows, row{
			strconv.FormatInt(phrase.Count, 10), display.Ago(phrase.LastSeen, now), closest,
			display.Clip(phrase.Text, phraseWidth),
		})
	}
	p.Table(row{"COUNT", "LAST SEEN", "CLOSEST", "TEXT"}, rows)
	p.Blank()
	p.Linef("`reach teach INTENT PHRASE` gives a phrase a route.")
}
