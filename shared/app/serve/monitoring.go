package serve

import (
	"context"
	"os"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/otlp"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/prom"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
)

// lastExportTime fits between the default drain and the 30 seconds after which Kubernetes and ECS kill a process.
const lastExportTime = 2 * time.Second

// exportSpans has spans exported until the server has closed, if the environment asks for that. Otherwise it gives nil.
func (s *Server) exportSpans() tracing.Sampler {
	spans := otlp.Start(otlp.ReadSettings(os.Getenv), s.log)
	if spans == nil {
		return nil
	}
	s.log = telemetry.WithObserver(s.log, spans)
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), lastExportTime)
		defer cancel()
		spans.Close(ctx)
		return nil
	})
	return spans
}

// readState reads what an admin sees in /status and /agents, so that the metrics cannot disagree with those.
func (s *Server) readState(ctx context.Context) (state prom.State, err error) {
	if state.Status, err = s.router.Query.Status(ctx, auth.Anonymous); err != nil {
		return state, err
	}
	state.Agents, err = s.router.Agents.List(ctx, auth.Anonymous, "")
	return state, err
}
