package config

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// decode fills a Go value from a node, following the json tags. Unlike encoding/json, it reports line numbers and
// converts a value to the type that is wanted: 12345 can be text, and a single value can be a list of one.
func decode(n *node, into reflect.Value) *fault {
	if n.kind == kindNull {
		return nil
	}
	switch target := into.Addr().Interface().(type) {
	case *json.RawMessage:
		*target = n.appendJSON(nil)
		return nil
	case *protocol.Target:
		return decodeTarget(n, target)
	case *protocol.Split:
		for _, share := range n.children {
			share.text = strings.TrimSuffix(strings.TrimSpace(share.text), "%") // People write shares as 95%.
		}
	case json.Unmarshaler:
		if err := target.UnmarshalJSON(n.appendJSON(nil)); err != nil {
			return lineFault(n.line, "%v", err)
		}
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(n, into.Elem())
	case reflect.Slice:
		return decodeList(n, into)
	case reflect.Map:
		return decodeMap(n, into)
	case reflect.Struct:
		return decodeStruct(n, into)
	default:
		return decodeScalar(n, into)
	}
}

func decodeScalar(n *node, into reflect.Value) *fault {
	word := strings.ToLower(strings.TrimSpace(n.text))
	switch into.Kind() {
	case reflect.String:
		if n.kind >= kindList {
			return mismatch(n, "text")
		}
		into.SetString(n.text)
	case reflect.Bool:
		switch word {
		case "true", "yes", "on":
			into.SetBool(true)
		case "false", "no", "off":
		default:
			return mismatch(n, "true or false")
		}
	default:
		number, err := strconv.ParseFloat(word, 64)
		finite := err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
		switch {
		case into.CanInt() && finite && number == math.Trunc(number) && math.Abs(number) < 1<<53:
			into.SetInt(int64(number))
		case into.CanInt():
			return mismatch(n, "a whole number of at most 15 digits")
		case finite:
			into.SetFloat(number)
		default:
			return mismatch(n, "a number")
		}
	}
	return nil
}

func decodeTarget(n *node, target *protocol.Target) *fault {
	switch n.kind {
	case kindList:
		return mismatch(n, `one agent id, "role:<capability>" or {labels: {…}}`)
	case kindObject:
		var object struct {
			Labels map[string]string `json:"labels"`
		}
		if n.member("role") != nil {
			return lineFault(n.line, `a role is written "role:<capability>", without a space`)
		}
		f := decodeStruct(n, reflect.ValueOf(&object).Elem())
		target.Labels = object.Labels
		return f
	default:
		*target = protocol.ParseTarget(strings.TrimSpace(n.text))
		return nil
	}
}

func decodeList(n *node, into reflect.Value) *fault {
	element := into.Type().Elem()
	items := []*node{n}
	if n.kind == kindList {
		n.children = slices.DeleteFunc(n.children, func(item *node) bool { return item.kind == kindNull })
		items = n.children
	} else if element.Kind() != reflect.String && element != reflect.TypeFor[protocol.Target]() {
		return mismatch(n, "a list")
	}
	for i, item := range items {
		into.Grow(1)
		into.SetLen(i + 1)
		if i == protocol.MaxRules && element.Kind() == reflect.Struct {
			return nil // The list is over the highest limit already. Validation reports that.
		}
		if f := decode(item, into.Index(i)); f != nil {
			return f.under(path{}.item(i))
		}
	}
	return nil
}

func decodeMap(n *node, into reflect.Value) *fault {
	if n.kind != kindObject {
		return mismatch(n, "keys with values")
	}
	for _, member := range n.children {
		value := reflect.New(into.Type().Elem()).Elem()
		f := decode(member, value)
		if raw, ok := value.Addr().Interface().(*json.RawMessage); ok && member.kind == kindNull {
			*raw = member.appendJSON(nil)
		} else if value.Kind() == reflect.String && member.kind == kindNull {
			f = lineFault(member.line, "has no value")
		}
		if f != nil {
			return f.under(path{member.key})
		}
		if into.IsNil() {
			into.Set(reflect.MakeMapWithSize(into.Type(), len(n.children)))
		}
		into.SetMapIndex(reflect.ValueOf(member.key), value)
	}
	return nil
}

func decodeStruct(n *node, into reflect.Value) *fault {
	if n.kind != kindObject {
		return mismatch(n, "keys with values")
	}
	keys := keysOf(into.Type())
	for _, member := range n.children {
		field := slices.Index(keys, member.key)
		if field < 0 {
			return unknownKey(member, keys)
		}
		if f := decode(member, into.Field(field)); f != nil {
			return f.under(path{member.key})
		}
	}
	return nil
}

func unknownKey(member *node, keys []string) *fault {
	advice := suggest(member.key, keys)
	if member.holdsAnchor() && !strings.HasPrefix(advice, "did you mean") {
		advice = "a key that only holds anchors stands at the top level, and starts with " + extensionPrefix
	}
	return lineFault(member.line, "unknown key %.64q; %s", member.key, advice)
}

var keysByType sync.Map

// keysOf lists a struct's JSON keys in the order of its fields.
func keysOf(t reflect.Type) []string {
	if keys, ok := keysByType.Load(t); ok {
		return keys.([]string)
	}
	keys := make([]string, t.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	keysByType.Store(t, keys)
	return keys
}

func mismatch(n *node, wanted string) *fault {
	var found string
	switch {
	case n.kind == kindList:
		found = "a list"
	case n.kind == kindObject:
		found = `keys with values (text that holds ": " needs quotes)`
	case strings.HasPrefix(wanted, "keys"): // The value is not quoted, since it may be a secret header.
		found = "a single value (a key ends with an ASCII colon and an ordinary space)"
	default:
		found = fmt.Sprintf("%.64q", n.text)
	}
	return lineFault(n.line, "expected %s, found %s", wanted, found)
}
