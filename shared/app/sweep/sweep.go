// Package sweep is the wiring of functions/sweep, not a stable API.
package sweep

import (
	"context"
	"encoding/json"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
)

// sweepTime ends a sweep before the next is due.
const sweepTime = 55 * time.Second

// Run serves the function. It reads nothing from its event.
func Run() { host.Run(newHandler) }

func newHandler(h *host.Host) host.Handler[json.RawMessage, telemetry.Swept] {
	return func(ctx context.Context, _ json.RawMessage) (telemetry.Swept, error) {
		limited, cancel := context.WithTimeout(ctx, sweepTime)
		defer cancel()
		report, err := h.Router.Sweeper.Sweep(limited)
		if err == nil {
			telemetry.Record(ctx, h.Log, report)
		}
		return report, err
	}
}
