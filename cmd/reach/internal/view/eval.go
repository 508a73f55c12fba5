package view

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/eval"
)

// Evaluation writes the report of `reach eval`.
func Evaluation(p *display.Printer, r eval.Report) {
	p.Fields(
		row{"Accuracy", share(r.Correct, r.InScope, "in scope; an abstention counts as wrong")},
		row{"Wrong intent", share(r.Wrong, r.InScope, "in scope")},
		row{"Abstention", share(r.Abstained, r.InScope, "in scope")},
		row{"Out-of-scope rejection", share(r.Rejected, r.OutOfScope, "out of scope")},
		row{"Left out", nonZero("%d that a rule took before the classifier was asked", r.TakenByRules)},
		row{"Unknown label", nonZero("%d, left out: the router has no such intent", r.UnknownLabels.Texts())},
		row{"Threshold", nonZero("%.3g", r.Threshold)},
	)
	var confused []row
	for _, pair := range r.Confusions {
		intent := cmp.Or(pair.Intent, "(out of scope)")
		example := display.Clip(pair.Example, noteWidth)
		confused = append(confused, row{strconv.Itoa(pair.Count), intent, pair.Got, example})
	}
	section(p, row{"TIMES", "INTENT", "TAKEN FOR", "EXAMPLE"}, confused)
	unknownLabels(p, r.UnknownLabels, "leave the intent empty for a phrase that is out of scope")

	p.Blank()
	s := r.Suggested
	switch {
	case s == nil && r.InScope == 0 && len(r.UnknownLabels) > 0:
		p.Linef("The router knows none of these labels. `intents` in the config, or an agent, gives it some.")
	case s == nil:
		p.Linef("The classifier made no guess. Give it examples: `intents` in the config, or an agent's `examples`.")
	case s.Threshold == r.Threshold:
		p.Linef("Suggested threshold: %.3g, as it is. No other does better on these phrases.", s.Threshold)
	default:
		p.Linef("Suggested threshold: %.3g (router.intent_threshold, or router.embeddings.threshold if that is set).",
			s.Threshold)
		p.Fields(
			row{"  Accuracy would be", share(s.Correct, s.InScope, "in scope")},
			row{"  Rejection would be", share(s.Rejected, s.OutOfScope, "out of scope")},
		)
	}
	if r.OutOfScope == 0 {
		p.Linef("No phrase was out of scope. Add some, with an empty intent, to see how well they are rejected.")
	}
}

// ConversationEvaluation writes the report of `reach eval` on a file of conversations.
func ConversationEvaluation(p *display.Printer, r eval.ConversationReport) {
	p.Fields(
		row{"All turns", share(r.Correct, r.Turns, "in "+display.Count(r.Conversations, "conversation"))},
		row{"Turns that open a topic", share(r.Opening.Correct, r.Opening.Turns, "turns")},
		row{"Turns within a topic", share(r.Within.Correct, r.Within.Turns, "turns")},
		row{"Not scored", nonZero("%d with a null intent", r.Unscored)},
		row{"Unknown label", nonZero("%d, left out: the router has no such intent", r.UnknownLabels.Texts())},
	)
	var causes []row
	for _, cause := range r.Causes {
		causes = append(causes, row{strconv.Itoa(cause.Count), causeTexts[cause.Cause]})
	}
	section(p, row{"MISSES", "CAUSE"}, causes)

	var confused []row
	for _, pair := range r.Confusions {
		example := display.Clip(pair.Example, noteWidth)
		confused = append(confused, row{strconv.Itoa(pair.Count), pair.Intent, cmp.Or(pair.Got, "(no route)"), example})
	}
	section(p, row{"TIMES", "INTENT", "WENT TO", "EXAMPLE"}, confused)
	unknownLabels(p, r.UnknownLabels, "write null for a turn that is not scored")
}

const maxUnknownLabels = 20

func unknownLabels(p *display.Printer, labels eval.UnknownLabels, outOfScopeAdvice string) {
	var rows []row
	for _, label := range labels[:min(len(labels), maxUnknownLabels)] {
		advice := nonZero("did you mean %s?", label.Meaning)
		if label.OutOfScope {
			advice = outOfScopeAdvice
		}
		name := display.Clip(label.Label, noteWidth)
		rows = append(rows, row{strconv.Itoa(label.Count), name, strconv.Itoa(label.Line), advice})
	}
	section(p, row{"TIMES", "UNKNOWN LABEL", "FIRST LINE", "NOTE"}, rows)
	if len(labels) > len(rows) {
		p.Linef("… and %d more; --json lists them all.", len(labels)-len(rows))
	}
}

var causeTexts = map[eval.Cause]string{
	eval.CauseNoRoute:    "found no route",
	eval.CauseStayed:     "stayed, although the topic changed",
	eval.CauseLeft:       "left, although the topic went on",
	eval.CauseWrongTopic: "went to another topic than the new one",
	eval.CauseCarriedOn:  "stayed where an earlier miss had led",
}

func share(part, whole int, of string) string {
	if whole == 0 {
		return ""
	}
	return fmt.Sprintf("%6s  (%d of %d %s)", display.Percent(float64(part)/float64(whole)), part, whole, of)
}
