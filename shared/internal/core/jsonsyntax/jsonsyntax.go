// Package jsonsyntax says why a text is not JSON, in words that its author can act on.
package jsonsyntax

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// nonNumbers are what Python's json module writes by default for the floats that JSON lacks.
var nonNumbers = []string{"NaN", "Infinity"}

// Fault describes the first syntax error in data, or is empty if there is none.
func Fault(data []byte) string {
	syntax := firstError(data)
	if syntax == nil {
		return ""
	}
	if word := nonNumberAt(data, syntax); word != "" {
		return fmt.Sprintf("%s at byte %d is no JSON number; send null or a string in its place", word, syntax.Offset)
	}
	return fmt.Sprintf("%v at byte %d", syntax, syntax.Offset)
}

// HasNonNumber reports whether data is an object or a list whose first syntax error is NaN or Infinity. Such a text was
// meant as JSON, whatever its label says.
func HasNonNumber(data []byte) bool {
	data = bytes.TrimSpace(data)
	if len(data) < 2 {
		return false
	}
	brackets := string([]byte{data[0], data[len(data)-1]})
	if brackets != "{}" && brackets != "[]" {
		return false
	}
	syntax := firstError(data)
	return syntax != nil && nonNumberAt(data, syntax) != ""
}

func firstError(data []byte) *json.SyntaxError {
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
	return syntax
}

func nonNumberAt(data []byte, syntax *json.SyntaxError) string {
	rest := data[max(0, syntax.Offset-1):] // The offset is just past the byte that the parser refused.
	for _, word := range nonNumbers {
		if bytes.HasPrefix(rest, []byte(word)) {
			return word
		}
	}
	return ""
}
