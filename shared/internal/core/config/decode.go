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

// decode fills a value from a node by its json tags. Unlike encoding/json it knows lines, and reads
// a scalar as the type that is wanted: 12345 as text, a lone value as a list of one.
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
	case reflect.Struct, reflect.Map:
		if n.kind != kindObject {
			return mismatch(n, "keys with values")
		}
		if into.Kind() == reflect.Map {
			return decodeMap(n, into)
		}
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
		switch finite := err == nil && !math.IsNaN(number) && !math.IsInf(number, 0); {
		case into.CanInt() && finite && number == math.Trunc(number) && math.Abs(number) < 1<<53:
			into.SetInt(int64(number))
		case into.CanInt():
			return mismatch(n, "a whole number of at most 15 digits")
		case finite:
			into.SetFloat(number)
		case into.Type() == reflect.TypeFor[protocol.Seconds]():
			return mismatch(n, "a number of seconds, without a unit")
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
	n.children = slices.DeleteFunc(n.children, func(item *node) bool { return n.kind == kindList && item.kind == kindNull })
	items := n.children
	if n.kind != kindList {
		if element := into.Type().Elem(); element.Kind() != reflect.String && element != reflect.TypeFor[protocol.Target]() {
			return mismatch(n, "a list")
		}
		items = []*node{n}
	}
	for i, item := range items {
		into.Grow(1)
		into.SetLen(i + 1)
		if i == protocol.MaxRules && into.Type().Elem().Kind() == reflect.Struct {
			return nil // one past every limit on such lists, which validation then names
		}
		if f := decode(item, into.Index(i)); f != nil {
			f.at = path{}.item(i).key(f.at...)
			return f
		}
	}
	return nil
}

func decodeMap(n *node, into reflect.Value) *fault {
	for _, member := range n.children {
		value := reflect.New(into.Type().Elem()).Elem()
		f := decode(member, value)
		if raw, ok := value.Addr().Interface().(*json.RawMessage); ok && member.kind == kindNull {
			*raw = member.appendJSON(nil)
		} else if value.Kind() == reflect.String && member.kind == kindNull {
			f = lineFault(member.line, "has no value")
		}
		if f != nil {
			f.at = path{member.key}.key(f.at...)
			return f
		}
		if into.IsNil() {
			into.Set(reflect.MakeMapWithSize(into.Type(), len(n.children)))
		}
		into.SetMapIndex(reflect.ValueOf(member.key), value)
	}
	return nil
}

func decodeStruct(n *node, into reflect.Value) *fault {
	keys := keysOf(into.Type())
	for _, member := range n.children {
		field := slices.Index(keys, member.key)
		if field < 0 {
			return lineFault(member.line, "unknown key %.64q; %s", member.key, suggest(member.key, keys))
		}
		if f := decode(member, into.Field(field)); f != nil {
			f.at = path{member.key}.key(f.at...)
			return f
		}
	}
	return nil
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
	case strings.HasPrefix(wanted, "keys"): // it may be a header with its secret
		found = "a single value (a key ends with an ASCII colon and an ordinary space)"
	default:
		found = fmt.Sprintf("%.64q", n.text)
	}
	return lineFault(n.line, "expected %s, found %s", wanted, found)
}
