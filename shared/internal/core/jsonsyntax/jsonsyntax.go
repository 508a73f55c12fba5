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

// HasNonNumber reports whether data is an object or a list that only NaN or Infinity keeps from being JSON. Such a text
// was meant as JSON, whatever its label says.
func HasNonNumber(data []byte) bool {
	data = bytes.TrimSpace(data)
	if !bytes.HasPrefix(data, []byte("{")) && !bytes.HasPrefix(data, []byte("[")) {
		return false
	}
	mended := data
	for _, word := range nonNumbers {
		mended = bytes.ReplaceAll(mended, []byte(word), []byte("0"))
	}
	return len(mended) < len(data) && json.Valid(mended) && !json.Valid(data)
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
