package react

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
)

const jsonString = `"(?:[^"\\]|\\.)*"`

var (
	// jsonAction is the start of an object whose first key is one of an action's.
	jsonAction = lazyregexp.New(`\{\s*"(?:thought|action|action_input|name|arguments)"`)
	finishName = lazyregexp.New(`^` + finishTool + `$`)
	// textInput is an action's input, in which models often leave line breaks unescaped.
	textInput  = lazyregexp.New(`"(?:action_input|answer)"\s*:\s*` + jsonString)
	finishCall = lazyregexp.New(`(?m)(?:^[ \t]*final_answer|` + label(actionWords) + `[ \t]*` + finishTool + `)` +
		`\((?:answer=)?(` + jsonString + `)\)[ \t]*$`)
)

// fromJSONAction reads {"action": "Final Answer", "action_input": …}, as LangChain's structured chat agent writes it,
// and {"name": "final_answer", "arguments": …}, as smolagents does.
func fromJSONAction(transcript string) (answer string) {
	if !jsonAction().MatchString(transcript) {
		return ""
	}
	transcript = textInput().ReplaceAllStringFunc(transcript, escapeLineBreaks)
	for {
		start := jsonAction().FindStringIndex(transcript)
		if start == nil {
			return answer
		}
		object, length := leadingJSON(transcript[start[0]:])
		transcript = transcript[start[0]+length:]
		name := cmp.Or(object.Get("action").Str, object.Get("name").Str)
		if finishName().MatchString(name) {
			input := cmp.Or(object.Get("action_input").Raw, object.Get("arguments").Raw)
			answer = inputText(gjson.Parse(input))
		}
	}
}

// escapeLineBreaks mends the string of a member that textInput has found.
func escapeLineBreaks(member string) string {
	name, value, _ := strings.Cut(member, ":")
	return name + ":" + unescaped.Replace(strings.TrimSpace(value))
}

var unescaped = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// fromFinishCall reads final_answer("…"), as the code agent of smolagents writes it. Only a literal can be read.
func fromFinishCall(transcript string) string {
	calls := finishCall().FindAllStringSubmatch(transcript, -1)
	if calls == nil {
		return ""
	}
	return gjson.Parse(unescaped.Replace(calls[len(calls)-1][1])).Str
}

// leadingJSON reads the value with which a text starts. If that is broken, the length is as far as it was JSON.
func leadingJSON(text string) (value gjson.Result, length int) {
	var raw json.RawMessage
	err := json.NewDecoder(strings.NewReader(text)).Decode(&raw)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return gjson.Result{}, int(syntax.Offset)
	}
	if err != nil {
		return gjson.Result{}, len(text)
	}
	return gjson.ParseBytes(raw), len(raw)
}

// inputText gives an action's input as text, which for data is its JSON.
func inputText(input gjson.Result) string {
	if input.IsObject() && len(input.Map()) == 1 && input.Get("answer").Exists() {
		input = input.Get("answer")
	}
	if input.Type == gjson.Number {
		return input.Raw // String would round it.
	}
	return input.String()
}

// inputTextOf reads the rest of an "Action Input:" line, which may be JSON.
func inputTextOf(input string) string {
	if !json.Valid([]byte(input)) {
		return input
	}
	return inputText(gjson.Parse(input))
}
