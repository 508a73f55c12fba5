// Package ingest is the wiring of functions/ingest, not a stable API.
package ingest

import (
	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/host/sqsbatch"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// Run serves the function.
func Run() {
	host.Run(func(h *host.Host) sqsbatch.Handler { return sqsbatch.New(h, queue.Events) })
}
