package agents

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const maxDetailBytes = 256

// Heartbeat records with one write that an agent lives, and wakes its tasks if it was down.
// It does not undo failed probes.
func (r *Registry) Heartbeat(
	ctx context.Context, by auth.Principal, beat protocol.Heartbeat,
) (reply protocol.HeartbeatReply, err error) {
	if beat, err = cleanHeartbeat(by, beat); err != nil {
		return reply, err
	}
	if err := r.Auth.Authorize(ctx, by, beat.ID); err != nil {
		return reply, err
	}
	err = r.withConfig(ctx, func(cfg *config.Snapshot) error {
		var before heartbeatRecord
		agent, err := r.Directory.updateExisting(ctx, cfg, beat.ID, func(h *heartbeatRecord) error {
			before = *h
			h.HeartbeatAt, h.NotReady, h.Load = r.Now(), false, beat.Load
			if beat.Status != "" {
				h.Fault, h.Detail = beat.Status == protocol.HealthFault, beat.Detail
			}
			h.FaultAt = time.Time{}
			if h.Fault {
				h.FaultAt = cmp.Or(before.FaultAt, r.Now())
			}
			return nil
		})
		reply.Status = agent.Status
		if !agent.Online() {
			return err
		}
		was, _ := before.status(cfg, agent.Format, r.Now())
		if was != protocol.AgentOnline || before.HeartbeatAt.IsZero() && waitsForHeartbeat(agent.Registration) {
			r.Jobs.WakeAgent(ctx, beat.ID, 0)
		}
		return nil
	})
	return reply, err
}

func cleanHeartbeat(by auth.Principal, beat protocol.Heartbeat) (protocol.Heartbeat, error) {
	beat.ID = strings.TrimSpace(beat.ID)
	if beat.ID == "" && by.Role == protocol.RoleAgent {
		beat.ID = by.Name
	}
	if err := config.CheckID("id", beat.ID); err != nil {
		return beat, err
	}
	beat.Status = protocol.Health(strings.ToLower(strings.TrimSpace(string(beat.Status))))
	if beat.Status != "" && beat.Status != protocol.HealthOK && beat.Status != protocol.HealthFault {
		return beat, protocol.Errorf(protocol.CodeInvalidParams, "status %.40q must be ok or fault", beat.Status)
	}
	if beat.Load < 0 {
		return beat, protocol.Errorf(protocol.CodeInvalidParams, "load must not be negative")
	}
	beat.Detail = printable(beat.Detail[:min(len(beat.Detail), maxDetailBytes)])
	return beat, nil
}

// printable keeps an agent's words from steering the terminal that shows the log.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}
