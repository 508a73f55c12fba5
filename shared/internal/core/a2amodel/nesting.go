package a2amodel

import (
	"fmt"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsonsyntax"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxNesting leaves room for A2A's own objects around data that is as deep as an envelope's may be.
const maxNesting = protocol.MaxNesting + 10

// CheckNesting refuses JSON that is too deep to be stored and read again.
func CheckNesting(text string) error {
	if jsonsyntax.DeeperThan([]byte(text), maxNesting) {
		return fmt.Errorf("it is over the nesting limit of %d levels", protocol.MaxNesting)
	}
	return nil
}
