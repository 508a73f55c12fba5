package agentclassifier

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Answer is what a classifier agent said. Its Intent is empty if the agent abstained.
type Answer struct {
	protocol.IntentScore
	// Invented says that a model wrote a name that it was not offered.
	Invented bool
}

// Read finds the answer in the payload of the agent's reply: in its fields, or in the text of a model. It reports false
// if the reply names no intent, or leaves open which of several it means.
func Read(payload []byte, intents []string) (Answer, bool) {
	r := reader{intents}
	reply := gjson.ParseBytes(payload)
	text := reply.Get("answer")
	textIsAnswer := gjson.Valid(text.Str) && gjson.Get(text.Str, "intent").Exists()
	if answer, ok := r.fromObject(reply); ok && !textIsAnswer {
		answer.Invented = false // A program may name what it likes, and leave it to rules or the default target.
		return answer, true
	}
	if !text.Exists() && reply.Type == gjson.String {
		text = reply
	}
	return r.fromText(text.String())
}

// reader reads answers to a question about its intents.
type reader struct{ intents []string }

// fromObject reads {"intent": …, "confidence": …}.
func (r reader) fromObject(object gjson.Result) (Answer, bool) {
	intent := field(object, "intent")
	if !intent.Exists() || (intent.Type != gjson.String && intent.Type != gjson.Null) {
		return Answer{}, false
	}
	answer, ok := r.lookUp(intent.Str)
	if !ok {
		named := protocol.Envelope{Intent: intent.Str, Payload: []byte("{}")}
		answer, ok = Answer{Invented: true}, named.Validate() == nil
		answer.Intent = intent.Str
	}
	answer.Score = confidenceOf(object)
	return answer, ok
}

// field finds a member of an object by its name in any letter case.
func field(object gjson.Result, name string) gjson.Result {
	for key, value := range object.ForEach {
		if strings.EqualFold(key.Str, name) {
			return value
		}
	}
	return gjson.Result{}
}

// abstentions are the spellings of "no intent", as fold leaves them.
var abstentions = []string{"", "none", "null", "no intent", "none of the above", "n a", "无", "無"}

// lookUp finds the intent that a name stands for. An intent that is itself called "none" wins over the abstention.
func (r reader) lookUp(name string) (answer Answer, ok bool) {
	if slices.Contains(r.intents, name) {
		answer.Intent = name
		return answer, true
	}
	folded := fold(name)
	matches := 0
	for _, intent := range r.intents {
		if folded != "" && fold(intent) == folded {
			answer.Intent = intent
			matches++
		}
	}
	return answer, matches == 1 || matches == 0 && slices.Contains(abstentions, folded)
}

// fold keeps only a text's words, in lower case, so that "**After-sales**." is the same as after_sales.
func fold(text string) string {
	isSeparator := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), isSeparator), " ")
}

// confidenceOf returns an object's confidence or score. An answer with neither counts as sure.
func confidenceOf(object gjson.Result) float64 {
	if confidence, ok := parseConfidence(field(object, "confidence").String()); ok {
		return confidence
	}
	score := field(object, "score")
	if score.Type == gjson.Number {
		return clamp(score.Num) // A score has no agreed scale, so a large one is no percentage.
	}
	if confidence, ok := parseConfidence(score.Str); ok {
		return confidence
	}
	return 1
}

// parseConfidence reads 0.85, 85, "85%" or a word such as "high".
func parseConfidence(text string) (float64, bool) {
	switch fold(text) {
	case "high", "very high":
		return 0.9, true
	case "medium", "moderate":
		return 0.6, true
	case "low", "very low":
		return 0.2, true
	}
	digits, isPercentage := strings.CutSuffix(strings.TrimSpace(text), "%")
	number, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(digits), ",", ".", 1), 64)
	// A number just above 1 is more likely a rounding error than one per cent.
	if isPercentage || number >= 2 {
		number /= 100
	}
	return clamp(number), err == nil && !math.IsNaN(number)
}

func clamp(score float64) float64 { return min(max(score, 0), 1) }
