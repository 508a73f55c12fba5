package agentclassifier

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
)

// maxTextBytes bounds the text that is searched for an answer, not counting the model's reasoning.
const maxTextBytes = 16 << 10

const reasoningTag = `(?:think|thinking|thought|reasoning)>`

// The patterns are compiled at their first use, because most routers have no classifier agent.
var (
	reasoningBlock = lazyregexp.New(`(?is)<` + reasoningTag + `.*?</` + reasoningTag)
	// A chat template may open the block itself, and a limit on tokens may cut it off.
	halfReasoningBlock = lazyregexp.New(`(?is)^.*</` + reasoningTag + `|<` + reasoningTag + `.*$`)
	labelledIntent     = lazyregexp.New(`(?i)(?:\bintent|意图|意圖)["'*]*\s*(?:[:=：]|is\b:?|是|为|為)\s*([^\n;(，。；（]+)`)
	labelledConfidence = lazyregexp.New(`(?i)(?:confidence|score|置信度)(?:\W|is|of)*?(\d*\.?\d+ ?%?|high|medium|low)`)
	trailingConfidence = lazyregexp.New(`[(（]\s*(\d*\.?\d+ ?%?)\s*[)）]|(\d*\.?\d+ ?%)`)
	doubt              = lazyregexp.New(`(?i)\b(?:no|not|none|neither|nor|cannot|unsure|unclear)\b|n['’]t\b|[不没沒无無非?？]`)
)

// fromText reads what a model wrote. It tries the clearest form first, and stops at the first that the text has.
func (r reader) fromText(text string) (Answer, bool) {
	if gjson.Valid(text) {
		if answer, ok := r.fromObject(gjson.Parse(text)); ok {
			return answer, true
		}
	}
	text = reasoningBlock().ReplaceAllString(text, "\n")
	text = strings.TrimSpace(halfReasoningBlock().ReplaceAllString(text, ""))
	if len(text) > maxTextBytes {
		return Answer{}, false
	}
	if answers := r.inObjects(text); len(answers) > 0 {
		return agreed(answers)
	}
	for _, find := range []func(string) []Answer{r.afterLabels, r.onOwnLines, r.inSentence} {
		if answers := find(text); len(answers) > 0 {
			answer, ok := agreed(answers)
			answer.Score = confidenceIn(text)
			return answer, ok
		}
	}
	return Answer{}, false
}

// agreed returns the last of the answers, if all name the same intent. An invented name counts only where there is no
// other, since a model may repeat the form that it was shown.
func agreed(answers []Answer) (Answer, bool) {
	offered := slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return a.Invented })
	if len(offered) > 0 {
		answers = offered
	}
	last := answers[len(answers)-1]
	return last, !slices.ContainsFunc(answers, func(a Answer) bool { return a.Intent != last.Intent })
}

// inObjects reads the JSON objects in a text, whatever surrounds them.
func (r reader) inObjects(text string) (answers []Answer) {
	for start := 0; start < len(text); start++ {
		var object json.RawMessage
		if text[start] != '{' || json.NewDecoder(strings.NewReader(text[start:])).Decode(&object) != nil {
			continue
		}
		if answer, ok := r.fromObject(gjson.ParseBytes(object)); ok {
			answers = append(answers, answer)
			start += len(object) - 1 // The runners-up inside it are no answers.
		}
	}
	return answers
}

// afterLabels reads "Intent: orders" and "the intent is orders", and so also JSON that is cut off or badly quoted.
func (r reader) afterLabels(text string) (answers []Answer) {
	for _, match := range labelledIntent().FindAllStringSubmatch(text, -1) {
		names, _, _ := strings.Cut(match[1], ". ")
		for name := range strings.SplitSeq(names, ",") {
			answers = r.appendNamed(answers, name)
		}
	}
	return answers
}

// onOwnLines reads the lines that hold only a name, and perhaps a confidence.
func (r reader) onOwnLines(text string) (answers []Answer) {
	for line := range strings.Lines(text) {
		answers = r.appendNamed(answers, line)
	}
	return answers
}

func (r reader) appendNamed(answers []Answer, text string) []Answer {
	name := strings.TrimSpace(withoutConfidence(text))
	if answer, ok := r.lookUp(name); ok && fold(name) != "" {
		return append(answers, answer)
	}
	return answers
}

// inSentence reads a text that mentions one intent, as a name and without doubt. Many intents are ordinary words, which
// a model also uses when it answers the user instead.
func (r reader) inSentence(text string) []Answer {
	if doubt().MatchString(text) {
		return nil
	}
	words := " " + fold(withoutConfidence(text)) + " "
	mentioned := slices.DeleteFunc(slices.Clone(r.intents), func(intent string) bool {
		return !strings.Contains(words, " "+fold(intent)+" ")
	})
	// The name order_status does not mention an intent called order.
	mentioned = slices.DeleteFunc(slices.Clone(mentioned), func(intent string) bool {
		return slices.ContainsFunc(mentioned, func(longer string) bool {
			rest := strings.ReplaceAll(words, " "+fold(longer)+" ", " ")
			return len(longer) > len(intent) && !strings.Contains(rest, " "+fold(intent)+" ")
		})
	})
	if len(mentioned) != 1 {
		return nil
	}
	intent := mentioned[0]
	endsText := strings.HasSuffix(words, " "+fold(intent)+" ")
	if !endsText && !setOff(strings.ToLower(text), strings.ToLower(intent)) {
		return nil
	}
	return r.appendNamed(nil, intent)
}

// setOff reports whether a text shows a word to be a name: by quotes or emphasis, an underscore, or the word "intent".
func setOff(text, name string) bool {
	before, after, found := strings.Cut(text, name)
	if !found {
		return false
	}
	quoted := strings.TrimRight(before, "\"'`*“‘「") != before
	labelled := strings.HasSuffix(before, "intent is ") || strings.HasPrefix(after, " intent")
	return quoted || labelled || strings.Contains(name, "_")
}

func withoutConfidence(text string) string {
	return trailingConfidence().ReplaceAllString(labelledConfidence().ReplaceAllString(text, ""), "")
}

// confidenceIn returns the confidence that a text states. A text that states none counts as sure.
func confidenceIn(text string) float64 {
	match := labelledConfidence().FindStringSubmatch(text)
	if match == nil {
		match = trailingConfidence().FindStringSubmatch(text)
	}
	if match == nil {
		return 1
	}
	confidence, _ := parseConfidence(strings.Join(match[1:], "")) // The patterns match only what it can read.
	return confidence
}
