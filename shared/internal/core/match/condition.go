package match

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// source is the part of an envelope that a condition reads. The sources are ordered by cost, cheapest first.
type source int

const (
	fromSender source = iota
	fromMsgType
	fromIntent
	fromLabels
	fromPayload
	fromContext
	fromMetadata
	fromKeywords
	sourceCount
)

var sourceNames = map[string]source{
	"sender": fromSender, "msg_type": fromMsgType, "intent": fromIntent, "labels": fromLabels,
	"payload": fromPayload, "context": fromContext, "metadata": fromMetadata,
}

const keywordsKey = "payload.keywords"

// nullValue stands for JSON's null among values. It is not UTF-8, so no text equals it.
const nullValue = "\xffnull"

// condition tests one field.
type condition struct {
	key     string // dotted, such as labels.tier
	written string // the test as JSON, for explanations
	source  source
	path    []string
	// filtered says that the prefilter looks for the literals that the regex requires.
	filtered bool
	test
}

// test is what a condition demands of its field. One of the field's values must pass anyOf, bounds and regex
// together, and exists and not must hold too. Values are compared as text, with numbers in canonical spelling.
type test struct {
	anyOf  []string // sorted; for keywords folded, and for words marked too
	bounds []bound
	regex  *pattern
	exists *bool
	not    *test
}

// KeyError is a fault in one key of a rule's match.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return fmt.Sprintf("match key %.200q: %v", e.Key, e.Err) }
func (e *KeyError) Unwrap() error { return e.Err }

// ErrUnknownKey says that a key of a match names no part of an envelope.
var ErrUnknownKey = errors.New(
	"a rule can match labels, sender, msg_type, intent, or a dotted path in payload, metadata or context")

// Check returns a *KeyError for the first fault in m.
func Check(m protocol.Match) error {
	_, err := compile(m)
	return err
}

func compile(m protocol.Match) ([]condition, error) {
	conditions := make([]condition, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !gjson.ValidBytes(m[key]) {
			return nil, &KeyError{key, errors.New("its value is not JSON")}
		}
		for key, value := range flatten(key, gjson.ParseBytes(m[key])) {
			c, err := newCondition(key, value)
			if err != nil {
				return nil, &KeyError{key, err}
			}
			conditions = append(conditions, c)
		}
	}
	sort.SliceStable(conditions, func(i, j int) bool { return conditions[i].source < conditions[j].source })
	return conditions, nil
}

// flatten yields a key of a match with its value. It yields labels: {tier: gold} as labels.tier: gold.
func flatten(key string, value gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if key == "labels" && value.IsObject() {
			value.ForEach(func(name, label gjson.Result) bool { return yield("labels."+name.Str, label) })
		} else {
			yield(key, value)
		}
	}
}

func newCondition(key string, value gjson.Result) (c condition, err error) {
	root, rest, dotted := strings.Cut(key, ".")
	from, known := sourceNames[root]
	c = condition{key: key, written: value.Raw, source: from}
	switch {
	case !known || dotted && from < fromLabels:
		return c, ErrUnknownKey
	case key == keywordsKey, key == wordsKey && listsWords(value):
		c.source = fromKeywords
	case from == fromLabels && !dotted:
		return c, errors.New("labels takes names and values, such as {tier: gold}")
	case from == fromLabels:
		c.path = []string{rest}
	case dotted:
		c.path = strings.Split(rest, ".")
	}
	if slices.Contains(c.path, "") {
		return c, errors.New("a part of the path is empty")
	}
	err = c.parse(c.source, value)
	if c.findsWords() {
		c.markWords()
	}
	return c, err
}

func (c *condition) findsWords() bool { return c.source == fromKeywords && c.key == wordsKey }

func (t *test) parse(from source, value gjson.Result) error {
	if value.IsObject() {
		for operator, operand := range value.ForEach {
			if err := t.parseOperator(from, operator.Str, operand); err != nil {
				return err
			}
		}
		if !t.needsValue() && t.exists == nil && t.not == nil {
			return errors.New("the condition is empty")
		}
		return nil
	}
	options := []gjson.Result{value}
	if value.IsArray() {
		options = value.Array()
	}
	if len(options) == 0 {
		return errors.New("an empty list matches nothing")
	}
	for _, option := range options {
		wanted, err := parseValue(from, option)
		if err != nil {
			return err
		}
		t.anyOf = append(t.anyOf, wanted)
	}
	slices.Sort(t.anyOf)
	t.anyOf = slices.Compact(t.anyOf)
	return nil
}

func (t *test) parseOperator(from source, operator string, operand gjson.Result) (err error) {
	if from == fromKeywords && operator != "not" {
		return errors.New("keywords are a word, a list of words, or {not: [words]}")
	}
	switch operator {
	case "gt", "gte", "lt", "lte":
		limit, ok := parseDecimal(spelling(operand))
		if !ok {
			return fmt.Errorf("%s takes a number", operator)
		}
		b := bound{limit: limit, side: 1, inclusive: strings.HasSuffix(operator, "e")}
		if operator[0] == 'l' {
			b.side = -1
		}
		t.bounds = append(t.bounds, b)
	case "regex":
		if operand.Type != gjson.String && operand.Type != gjson.Number {
			return errors.New("regex takes text: put the pattern in quotes")
		}
		t.regex, err = newPattern(spelling(operand))
	case "exists":
		if !operand.IsBool() {
			return errors.New("exists takes true or false")
		}
		t.exists = new(operand.Bool())
	case "not":
		t.not = new(test)
		err = t.not.parse(from, operand)
	default:
		err = fmt.Errorf("%.64q is not one of gt, gte, lt, lte, regex, exists and not; "+
			"a nested field is written as a dotted key", operator)
	}
	return err
}

// parseValue converts a value in a rule to the same form in which evaluator.values returns an envelope's field.
func parseValue(from source, option gjson.Result) (string, error) {
	if option.Type == gjson.JSON {
		return "", errors.New("a list holds plain values, not lists or objects")
	}
	if from >= fromPayload && from != fromKeywords {
		return scalar(option), nil
	}
	if option.Type == gjson.Null {
		return "", errors.New("it has no value; to match its absence write {exists: false}")
	}
	text := spelling(option)
	switch from {
	case fromKeywords:
		text = strings.TrimSpace(string(appendFolded(nil, text)))
		if text == "" {
			return "", errors.New("an empty keyword would match everything")
		}
	case fromMsgType:
		text = messageType(strings.ToLower(strings.TrimSpace(text)))
		switch protocol.MsgType(text) {
		case protocol.TypeRequest, protocol.TypeResponse, protocol.TypeEvent, protocol.TypeError:
		default:
			return "", fmt.Errorf("%.64q is not one of request, query, response, event and error", text)
		}
	}
	return text, nil
}

func messageType(word string) string {
	if word == "" || word == "query" {
		return string(protocol.TypeRequest)
	}
	return word
}

func spelling(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

func scalar(value gjson.Result) string {
	switch value.Type {
	case gjson.Number:
		return canonicalNumber(value.Raw)
	case gjson.Null:
		return nullValue
	default:
		return spelling(value)
	}
}

func (t *test) needsValue() bool { return t.anyOf != nil || t.bounds != nil || t.regex != nil }

func (t *test) needsField() bool { return t.needsValue() || t.exists != nil && *t.exists }

func (t *test) holds(values []string, present bool) bool {
	return (t.exists == nil || *t.exists == present) &&
		(!t.needsValue() || slices.ContainsFunc(values, t.admits)) &&
		(t.not == nil || !t.not.holds(values, present))
}

func (t *test) admits(value string) bool {
	if t.anyOf != nil {
		_, found := slices.BinarySearch(t.anyOf, value)
		return found
	}
	if t.bounds != nil {
		n, ok := parseDecimal(value)
		if !ok || slices.ContainsFunc(t.bounds, func(b bound) bool { return !b.admits(n) }) {
			return false
		}
	}
	return t.regex == nil || value != nullValue && t.regex.compiled().MatchString(value)
}
