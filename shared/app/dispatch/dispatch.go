// Package dispatch is the wiring of functions/dispatch, not a stable API.
package dispatch

import (
	"github.com/agent-reach/agent-reach/shared/internal/host/sqsbatch"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// Run serves the function.
func Run() { sqsbatch.Run(queue.Requests, queue.Priority) }
