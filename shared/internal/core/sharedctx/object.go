package sharedctx

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// The keys of a context that have a meaning of their own.
const (
	keyHistory = "history"
	keySummary = "summary"
	keyFields  = "fields"
)

// object is a JSON object that keeps the order of its keys and the text of its values.
type object struct {
	keys   []string
	values map[string]gjson.Result
}

// parseObject treats any value that is not an object as an empty object. If a key is repeated, the last one counts.
func parseObject(value gjson.Result) *object {
	o := &object{values: map[string]gjson.Result{}}
	if value.IsObject() {
		for key, member := range value.ForEach {
			o.set(key.Str, member)
		}
	}
	return o
}

func (o *object) set(key string, value gjson.Result) {
	if _, ok := o.values[key]; !ok {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

func (o *object) remove(key string) {
	delete(o.values, key)
	o.keys = slices.DeleteFunc(o.keys, func(other string) bool { return other == key })
}

func (o *object) encode() gjson.Result { return gjson.ParseBytes(o.document()) }

func (o *object) document() json.RawMessage {
	size := len("{}")
	for _, key := range o.keys {
		size += len(key) + len(`"":,`) + len(o.values[key].Raw)
	}
	out := append(make([]byte, 0, size), '{')
	for i, key := range o.keys {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(out, jsontext.Raw(key)...), ':')
		out = append(out, o.values[key].Raw...)
	}
	return append(out, '}')
}

// documentOrNil gives no context in place of an empty one.
func (o *object) documentOrNil() json.RawMessage {
	if len(o.keys) == 0 {
		return nil
	}
	return o.document()
}

func encodeArray(items []gjson.Result) gjson.Result {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.Raw
	}
	return gjson.Parse("[" + strings.Join(texts, ",") + "]")
}

func quote(text string) string { return string(jsontext.Raw(text)) }

// canonical returns a text that is the same for values that differ only in how they were encoded: in spacing, key
// order, escapes or the spelling of numbers.
func canonical(value gjson.Result) string {
	var parts []string
	switch {
	case value.IsObject():
		for key, member := range parseObject(value).values {
			parts = append(parts, strconv.Quote(key)+":"+canonical(member))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case value.IsArray():
		for _, item := range value.Array() {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case value.Type == gjson.String:
		return strconv.Quote(value.Str)
	case value.Type == gjson.Number && len(value.Raw) <= 64:
		// 256 bits tell any two numbers of 64 digits apart.
		number, _, err := big.ParseFloat(value.Raw, 10, 256, big.ToNearestEven)
		if err == nil {
			return number.Text('p', 0)
		}
	}
	return value.Raw
}

func equal(a, b gjson.Result) bool { return a.Raw == b.Raw || canonical(a) == canonical(b) }
