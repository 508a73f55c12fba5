package react

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// jsonAction is the start of an object whose first key is one of an action's.
	jsonAction = pattern(`\{\s*"(?:thought|action|action_input|name|arguments)"`)
	finishName = pattern(`^` + finishTool + `$`)
)

// fromJSONAction reads {"action": "Final Answer", "action_input": …}, as LangChain's structured chat agent writes it,
// and {"name": "final_answer", "arguments": …}, as smolagents does.
func fromJSONAction(transcript string) (answer string) {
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
	return input.String()
}
