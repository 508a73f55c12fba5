package react

import (
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
)

const (
	thoughtWords     = `thought` + stepNumber + `|思考`
	observationWords = `observation` + stepNumber + `|观察`
)

var (
	stepLabel   = lazyregexp.New(lineStart + label(thoughtWords+`|`+observationWords))
	thought     = lazyregexp.New(lineStart + label(thoughtWords))
	observation = lazyregexp.New(lineStart + label(observationWords))
	question    = lazyregexp.New(lineStart + label(`question`))
	// toolCall is an action that is written for a program: tool[input], tool(arguments), JSON, or a name and then an
	// input. "Action: Paracetamol(500 mg) daily" is none.
	toolCall = lazyregexp.New(lineStart + label(actionWords) + `(?:` +
		`[ \t]*[\w.-]+(?:\[.*\][ \t]*$|\((?:["'{)]|\w+=))|` +
		"\\s*(?:```\\w*\\s*)?\\{|" +
		`.*\s*\n` + lineStart + label(inputWords) + `)`)
	// anyLabel is a line such as "Plan: rest" but no URL, and ownLabel one whose label the loop itself uses.
	anyLabel = lazyregexp.New(lineStart + label(`\pL[\pL ]{0,20}`) + `(?:[^/]|$)`)
	ownLabel = lazyregexp.New(lineStart + label(thoughtWords+`|`+observationWords+`|`+actionWords+`|question`))
)

// beforeNextStep cuts an answer where the model has gone on with its loop. The loop's labels are everyday words, which
// a medical note or an incident report uses too. So a step is a tool call, or a thought that is no entry of such a
// form.
func beforeNextStep(answer string) string {
	if call := toolCall().FindStringIndex(answer); call != nil {
		answer = answer[:call[0]]
	}
	formEnds := endOfForm(answer)
	next := thought().FindStringIndex(answer[formEnds:])
	if next == nil {
		return answer
	}
	answer = strings.TrimRight(answer[:formEnds+next[0]], "\n")
	// In the loop, a thought follows an observation, or the next question that the model has made up.
	lastLine := strings.LastIndex(answer, "\n")
	if formEnds > 0 || lastLine < 0 {
		return answer
	}
	if line := answer[lastLine:]; observation().MatchString(line) || question().MatchString(line) {
		return answer[:lastLine]
	}
	return answer
}

// endOfForm gives the end of the last line with a label that is not the loop's, or zero.
func endOfForm(answer string) (end int) {
	read := 0
	for line := range strings.Lines(answer) {
		read += len(line)
		if anyLabel().MatchString(line) && !ownLabel().MatchString(line) {
			end = read
		}
	}
	return end
}
