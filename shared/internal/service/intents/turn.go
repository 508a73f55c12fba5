package intents

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ClassifyTurn is Classify for a turn of a conversation. If that is ongoing, it also sets Result.Topic.
func (s *Service) ClassifyTurn(ctx context.Context, turn topic.Turn, settings protocol.RouterConfig) (Result, error) {
	result, err := s.Classify(ctx, turn.Text, settings)
	if turn.Ongoing {
		result.Topic = topic.ByIntent(turn, protocol.IntentScore{Intent: result.Intent, Score: result.Score})
	}
	return result, err
}
