// Package react finds the final answer in the transcript of a ReAct agent, in the dialects of the common frameworks.
package react

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/core/thinking"
)

const (
	lineStart   = `(?m)^[ \t>#-]*(?:\d+[.)][ \t]*)?`
	stepNumber  = `(?: ?\d+)?`
	finalWords  = `final[ _-]?answer|最终答案|最终回答`
	actionWords = `action` + stepNumber + `|行动`
	inputWords  = `action[ _]?input` + stepNumber + `|行动输入`
	// finishTool is the name of the action that ends the loop.
	finishTool = `(?i:finish|final[ _-]?answer)`
)

var (
	finalOnOwnLine  = lazyregexp.New(lineStart + label(finalWords))
	finalAnywhere   = lazyregexp.New(label(finalWords))
	finalInCapitals = lazyregexp.New(label(`(?-i:Final Answer|FINAL ANSWER)|最终答案|最终回答`))
	// noToolNeeded is how LangChain's conversational agent ends. The label after it is the agent's name.
	noToolNeeded  = lazyregexp.New(`Do I need to use a tool\? No\.?\s*\n[\pL ]{1,20}:`)
	bareAnswer    = lazyregexp.New(lineStart + label(`answer|答案`))
	finishBracket = lazyregexp.New(label(actionWords) + "[ \t`]*" + finishTool + `[ \t]*\[`)
	finishInput   = lazyregexp.New(label(actionWords) + `[ \t]*` + finishTool + `\s*\n` + lineStart + label(inputWords))
)

// label matches the words and a colon, in bold or not.
func label(words string) string {
	name := `(?i:` + words + `)[ \t]*`
	bold := `[*_]{1,3}` + name + `(?:[*_]{1,3}[ \t]*[:：]|[:：](?:[*_]{1,3})?)`
	plain := name + `[:：]`
	return `(?:` + bold + `|` + plain + `)`
}

// dialects are tried in this order, the least mistakable first.
var dialects = []func(transcript string) string{
	func(transcript string) string { return afterLast(finalOnOwnLine(), transcript) },
	fromJSONAction,
	fromFinishBracket,
	func(transcript string) string { return inputTextOf(afterLast(finishInput(), transcript)) },
	fromFinishCall,
	func(transcript string) string { return afterLast(finalInCapitals(), transcript) },
	func(transcript string) string { return afterLast(noToolNeeded(), transcript) },
	fromBareAnswer,
	func(transcript string) string { return afterLast(finalAnywhere(), transcript) },
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// FinalAnswer reads a transcript, which may be in several texts. It is empty if they have no final answer. Of several
// in one dialect the last wins, because an echoed prompt comes first.
func FinalAnswer(texts ...string) string {
	cleaned := make([]string, len(texts))
	for i, text := range texts {
		cleaned[i] = thinking.Strip(lineEndings.Replace(text))
	}
	for _, read := range dialects {
		for _, text := range slices.Backward(cleaned) {
			if answer := strings.TrimSpace(read(text)); answer != "" {
				return answer
			}
		}
	}
	return ""
}

func lastMatch(marker *regexp.Regexp, text string) (start, end int, found bool) {
	matches := marker.FindAllStringIndex(text, -1)
	if matches == nil {
		return 0, 0, false
	}
	last := matches[len(matches)-1]
	return last[0], last[1], true
}

func afterLast(marker *regexp.Regexp, transcript string) string {
	start, end, found := lastMatch(marker, transcript)
	if !found {
		return ""
	}
	return afterMarker(transcript, start, end)
}

// afterMarker gives the text from the marker at transcript[start:end] up to the next step.
func afterMarker(transcript string, start, end int) string {
	text := strings.TrimSpace(beforeNextStep(transcript[end:]))
	// Bold or a code fence that opened before the answer closes after it.
	if strings.Count(transcript[:start], "```")%2 == 1 {
		text = strings.TrimSuffix(text, "```")
	}
	if strings.Count(transcript[start:end], "**") == 1 {
		text = strings.TrimSuffix(strings.TrimSpace(text), "**")
	}
	return text
}

// fromBareAnswer reads "Answer:", as LlamaIndex writes it. A tool's output or the answer itself may have such lines
// too, so the marker is the first one of the last step.
func fromBareAnswer(transcript string) string {
	last, _, found := lastMatch(bareAnswer(), transcript)
	if !found || toolCall().MatchString(transcript[last:]) {
		return ""
	}
	stepStart, lastStep, _ := lastMatch(stepLabel(), transcript[:last])
	if observation().MatchString(transcript[stepStart:lastStep]) && thought().MatchString(transcript[last:]) {
		return "" // The line is a tool's output, about which the model went on thinking.
	}
	marker := bareAnswer().FindStringIndex(transcript[lastStep:])
	return afterMarker(transcript, lastStep+marker[0], lastStep+marker[1])
}

// fromFinishBracket reads "Action: Finish[…]", as the ReAct paper writes it. The answer may hold brackets itself.
func fromFinishBracket(transcript string) string {
	_, end, found := lastMatch(finishBracket(), transcript)
	if !found {
		return ""
	}
	text, depth := transcript[end:], 1
	for i, r := range text {
		switch r {
		case '[':
			depth++
		case ']':
			depth--
		}
		if depth == 0 {
			return text[:i]
		}
	}
	return ""
}
