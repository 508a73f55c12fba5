package conversations

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Own reads one of the principal's own conversations.
func (s *Service) Own(ctx context.Context, by auth.Principal, correlationID string) (*conversation.Snapshot, error) {
	return s.findAs(ctx, by, Ref{CorrelationID: correlationID})
}

// Fork begins an empty conversation, whose first turn is routed as if it followed the given exchange. It leaves one
// that has begun as it is.
func (s *Service) Fork(ctx context.Context, id conversation.ID, after conversation.Exchange) error {
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return err
	}
	fork := &conversation.Snapshot{ID: id, Unsaved: true}
	fork.ForkedAfter = after
	err = s.save(ctx, cfg, fork, synced)
	if store.IsConflict(err) {
		return nil
	}
	return err
}
