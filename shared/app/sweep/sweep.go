// Package sweep is the wiring of functions/sweep, not a stable API.
package sweep

import (
	"context"
	"encoding/json"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/service/router"
)

// sweepTime ends a sweep before the next is due.
const sweepTime = 55 * time.Second

// Run serves the function. It reads nothing from its event.
func Run() { host.Run(wire) }

func wire(h *host.Host) host.Handler[json.RawMessage, router.SweepReport] {
	return func(ctx context.Context, _ json.RawMessage) (router.SweepReport, error) {
		limited, cancel := context.WithTimeout(ctx, sweepTime)
		defer cancel()
		report, err := h.Router.Sweep(limited)
		if err == nil {
			// Package emf makes the metrics, and so the alarms, from this line.
			h.Log.InfoContext(ctx, "sweep", "agents", report.Agents, "agents_offline", report.AgentsOffline,
				"recovered", report.Recovered, "dead_letters", report.DeadLetters)
		}
		return report, err
	}
}
