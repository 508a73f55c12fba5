package slots

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/agent-reach/agent-reach/shared/internal/third_party/jsonschema"
)

// An error message quotes the caller's keys and values, so the number and the length of its parts are limited.
const (
	maxProblems   = 8
	maxPartLength = 160
)

var english = message.NewPrinter(language.English)

// describe lists what is wrong with each field, in a stable order.
func describe(root string, err error) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return shorten(strings.ReplaceAll(err.Error(), location, ""))
	}
	found := problems(root, invalid)
	slices.Sort(found)
	found = slices.Compact(found)
	extra := len(found) - maxProblems
	if extra > 0 {
		found = append(found[:maxProblems], fmt.Sprintf("and %d more", extra))
	}
	return strings.Join(found, "; ")
}

func problems(root string, err *jsonschema.ValidationError) []string {
	var found []string
	each := func(names []string, problem string) []string {
		for _, name := range names {
			found = append(found, slotName(root, slices.Concat(err.InstanceLocation, []string{name}))+problem)
		}
		return found
	}
	switch k := err.ErrorKind.(type) {
	case *kind.Required:
		return each(k.Missing, " is required")
	case *kind.AdditionalProperties:
		return each(k.Properties, " is not allowed")
	}
	for _, cause := range err.Causes {
		found = append(found, problems(root, cause)...)
	}
	if len(found) == 0 {
		return []string{slotName(root, err.InstanceLocation) + ": " + shorten(reason(err.ErrorKind))}
	}
	switch err.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		return []string{shorten("either " + strings.Join(found, " or "))}
	}
	return found
}

// reason describes one problem. It has its own texts for numeric bounds, because the library rounds them to float64.
func reason(problem jsonschema.ErrorKind) string {
	switch k := problem.(type) {
	case *kind.Minimum:
		return bound("at least", k.Want, k.Got)
	case *kind.Maximum:
		return bound("at most", k.Want, k.Got)
	case *kind.ExclusiveMinimum:
		return bound("above", k.Want, k.Got)
	case *kind.ExclusiveMaximum:
		return bound("below", k.Want, k.Got)
	case *kind.MultipleOf:
		return bound("a multiple of", k.Want, k.Got)
	default:
		return problem.LocalizedString(english)
	}
}

func bound(relation string, want, got *big.Rat) string {
	return fmt.Sprintf("must be %s %s, got %s", relation, decimal(want), decimal(got))
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec() // The number was read from decimal text, so this is exact.
	return number.FloatString(digits)
}

func slotName(root string, path []string) string {
	return shorten(strings.Join(append([]string{root}, path...), "."))
}

func shorten(text string) string {
	short := fmt.Sprintf("%.*s", maxPartLength, text)
	if len(short) < len(text) {
		return short + "…"
	}
	return text
}
