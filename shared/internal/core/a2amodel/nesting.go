package a2amodel

import (
	"fmt"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxNesting leaves room for A2A's own objects around data that is as deep as an envelope's may be.
const maxNesting = protocol.MaxNesting + 10

// CheckNesting refuses JSON that is too deep to be stored and read again.
func CheckNesting(text string) error {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			depth++
		}
		if depth > maxNesting {
			return fmt.Errorf("it is over the nesting limit of %d levels", protocol.MaxNesting)
		}
	}
	return nil
}
