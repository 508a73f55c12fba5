package mcp

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

// A result names at most maxIgnored arguments, each in at most maxIgnoredRunes.
const (
	maxIgnored      = 20
	maxIgnoredRunes = 64
)

// tidy leaves out of a call's arguments what real clients send and the tool has no use for: null for an argument that
// the model did not give, and arguments of the client's own. It gives the names of the latter.
func (c caller) tidy(tool string, arguments json.RawMessage) (_ json.RawMessage, ignored []string, _ error) {
	switch given := gjson.ParseBytes(arguments); {
	case given.Type == gjson.Null:
		return json.RawMessage(`{}`), nil, nil
	case !given.IsObject():
		return nil, nil, httpapi.Invalid("the arguments must be an object")
	case tool == askTool:
		arguments, ignored = onlyDeclared(askSchema, arguments)
	case tool == taskTool:
		arguments, ignored = onlyDeclared(taskSchema, arguments)
	case c.offer != nil:
		arguments, ignored = c.schemas.WithoutSurplus(inputSchema(c.offer.Schema), arguments)
	}
	ignored = ignored[:min(len(ignored), maxIgnored)]
	for i, name := range ignored {
		ignored[i] = fmt.Sprintf("%.*s", maxIgnoredRunes, name)
	}
	return arguments, ignored, nil
}

// onlyDeclared is tidy for the router's own tools. Their schemas are open, so that a client that checks its own
// arguments lets them through.
func onlyDeclared(schema, arguments json.RawMessage) (_ json.RawMessage, unknown []string) {
	declared := gjson.GetBytes(schema, "properties").Map()
	arguments = jsontext.Without(arguments, func(path []string, value gjson.Result) bool {
		if len(path) > 1 {
			return false
		}
		if !declared[strings.ToLower(path[0])].Exists() {
			unknown = append(unknown, path[0])
			return true
		}
		return value.Type == gjson.Null
	})
	return arguments, unknown
}

func read[T any](arguments json.RawMessage) (value T, _ error) {
	if err := json.Unmarshal(arguments, &value); err != nil {
		return value, httpapi.Invalid("the arguments cannot be read: %.300s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return value, nil
}
