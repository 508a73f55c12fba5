// Package ingest is the wiring of functions/ingest, not a stable API.
package ingest

import (
	"github.com/agent-reach/agent-reach/shared/internal/host/sqsbatch"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// Run serves the function.
func Run() { sqsbatch.Run(queue.Events) }
