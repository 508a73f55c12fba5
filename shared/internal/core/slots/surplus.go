package slots

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/third_party/jsonschema"
)

// WithoutSurplus leaves out of a payload what only stands for "nothing" or was not meant for this schema: fields that
// are null where it allows no null, and top-level fields that it forbids. It also gives the names of the latter.
// A payload that fits stays as it is, and any other fault is left for Check to report.
func (c *Cache) WithoutSurplus(schema, payload json.RawMessage) (_ json.RawMessage, unknown []string) {
	compiled, err := c.compile(schema)
	if err != nil {
		return payload, nil
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(payload))
	if _, huge := findHugeNumber(value); huge || err != nil {
		return payload, nil
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](compiled.compiled.Validate(value))
	if !ok {
		return payload, nil
	}
	found := faults{refused: map[string]bool{}, unknown: map[string]bool{}}
	found.add(invalid, false)
	payload = jsontext.Without(payload, func(path []string, value gjson.Result) bool {
		if len(path) == 1 && found.unknown[path[0]] {
			unknown = append(unknown, path[0])
			return true
		}
		return value.Type == gjson.Null && found.refused[pathKey(path)]
	})
	return payload, unknown
}

// faults says where a payload does not fit.
type faults struct {
	// refused has the paths of the values at fault, and unknown the names of the forbidden fields at the top.
	refused, unknown map[string]bool
}

func (f faults) add(err *jsonschema.ValidationError, inAlternative bool) {
	f.refused[pathKey(err.InstanceLocation)] = true
	switch k := err.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		inAlternative = true // What one alternative forbids, another may need.
	case *kind.AdditionalProperties:
		if len(err.InstanceLocation) == 0 && !inAlternative {
			for _, name := range k.Properties {
				f.unknown[name] = true
			}
		}
	}
	for _, cause := range err.Causes {
		f.add(cause, inAlternative)
	}
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }
