package eval

import (
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/app/configfile"
)

// UnknownLabel is an intent of the file that the router does not know. Its texts are not scored.
type UnknownLabel struct {
	Label string `json:"label"`
	Count int    `json:"count"`
	// Line is the first that has the label.
	Line int `json:"line"`
	// Meaning is the known intent that was probably meant. OutOfScope says that none was.
	Meaning    string `json:"meaning,omitempty"`
	OutOfScope bool   `json:"out_of_scope,omitempty"`
}

// UnknownLabels are in the order of their first lines.
type UnknownLabels []UnknownLabel

// Texts counts the phrases or turns that have one of the labels.
func (u UnknownLabels) Texts() (n int) {
	for _, label := range u {
		n += label.Count
	}
	return n
}

// outOfScopeWords are what data sets call a text that has no intent.
var outOfScopeWords = []string{
	"oos", "out_of_scope", "out-of-scope", "out of scope", "none", "other", "unknown", "n/a", "na", "nan", "-",
}

// labelCheck collects the labels that the router does not know. Like scoring, it ignores letter case.
type labelCheck struct {
	names    []string
	known    map[string]bool
	position map[string]int
	unknown  UnknownLabels
}

func newLabelCheck(names []string) *labelCheck {
	c := &labelCheck{
		names:    names,
		known:    map[string]bool{"": true},
		position: map[string]int{},
		unknown:  UnknownLabels{},
	}
	for _, name := range names {
		c.allow(name)
	}
	return c
}

func (c *labelCheck) allow(label string) { c.known[strings.ToLower(label)] = true }

// refuses reports whether a label is unknown, and counts it if so.
func (c *labelCheck) refuses(label string, line int) bool {
	key := strings.ToLower(label)
	if c.names == nil || c.known[key] {
		return false
	}
	if _, seen := c.position[key]; !seen {
		c.position[key] = len(c.unknown)
		first := UnknownLabel{Label: label, Line: line, OutOfScope: slices.Contains(outOfScopeWords, key)}
		if !first.OutOfScope {
			first.Meaning, _ = configfile.LikelyMeaning(label, c.names)
		}
		c.unknown = append(c.unknown, first)
	}
	c.unknown[c.position[key]].Count++
	return true
}

// SummarizeKnown is Summarize for the phrases whose labels are among the router's intents. It names the other labels.
// With nil for intents, every label counts as known.
func SummarizeKnown(results []Result, intents []string) Report {
	labels := newLabelCheck(intents)
	for _, result := range results {
		labels.allow(result.Got) // A classifier agent may give an intent that only a rule knows.
	}
	var scored []Result
	for _, result := range results {
		if result.Rule != "" || !labels.refuses(result.Intent, result.Line) {
			scored = append(scored, result)
		}
	}
	report := Summarize(scored)
	report.UnknownLabels = labels.unknown
	return report
}

// SummarizeKnownConversations is to SummarizeConversations what SummarizeKnown is to Summarize.
func SummarizeKnownConversations(conversations [][]TurnResult, intents []string) ConversationReport {
	labels := newLabelCheck(intents)
	for _, turn := range slices.Concat(conversations...) {
		if turn.Right {
			labels.allow(turn.Intent) // It may name an agent, or an intent that only a rule knows.
		}
	}
	scored := make([][]TurnResult, len(conversations))
	for i, turns := range conversations {
		for _, turn := range turns {
			if !labels.refuses(turn.Intent, turn.Line) {
				scored[i] = append(scored[i], turn)
			}
		}
	}
	report := SummarizeConversations(scored)
	report.UnknownLabels = labels.unknown
	return report
}
