package conversations

import (
	"context"
	"errors"

	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Show gives what is remembered of a conversation, or NOT_FOUND. An empty sender stands for the principal, and only an
// admin may name another.
func (s *Service) Show(
	ctx context.Context, by auth.Principal, sender, correlationID string,
) (protocol.Conversation, error) {
	snapshot, err := s.findAs(ctx, by, sender, correlationID)
	if err != nil {
		return protocol.Conversation{}, err
	}
	if len(snapshot.Exchanges) == 0 {
		return protocol.Conversation{}, protocol.Errorf(protocol.CodeNotFound,
			"sender %q has no conversation %q: no turn has been answered, or it was forgotten or is past its retention",
			snapshot.ID.Sender.Name, correlationID)
	}
	return snapshot.View(), nil
}

// Forget empties a conversation, also of the turns that are still under way. Their tasks stay.
func (s *Service) Forget(ctx context.Context, by auth.Principal, sender, correlationID string) error {
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return err
	}
	snapshot, err := s.findAs(ctx, by, sender, correlationID)
	if err != nil {
		return err
	}
	for {
		snapshot.Conversation, snapshot.Unsaved = conversation.Conversation{ForgottenAt: s.Now()}, true
		err := s.save(ctx, cfg, snapshot)
		conflict, lost := errors.AsType[*store.Conflict](err)
		if !lost {
			return err
		}
		snapshot.Version = conflict.Current.Version
	}
}

func (s *Service) findAs(
	ctx context.Context, by auth.Principal, claimed, correlationID string,
) (*conversation.Snapshot, error) {
	sender, err := by.Sender(claimed)
	if err != nil {
		return nil, err
	}
	return s.Find(ctx, by, sender, correlationID, s.listed(correlationID))
}
