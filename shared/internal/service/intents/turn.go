package intents

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ClassifyTurn is Classify for a turn of a conversation. If that is ongoing, it also sets Result.Topic.
func (s *Service) ClassifyTurn(ctx context.Context, turn topic.Turn, settings protocol.RouterConfig) (Result, error) {
	result, err := s.Classify(ctx, turn.Text, settings)
	if err != nil || !turn.Ongoing {
		return result, err
	}
	cached, err := s.cache.current(ctx)
	if err != nil {
		return Result{}, err
	}
	return judged(result, cached.model, turn), nil
}

// TurnByModel is ClassifyTurn with the given built-in model.
func TurnByModel(model *classify.Model, turn topic.Turn, settings protocol.RouterConfig) Result {
	result := ByModel(model, turn.Text, settings)
	if !turn.Ongoing {
		return result
	}
	return judged(result, model, turn)
}

func judged(result Result, model *classify.Model, turn topic.Turn) Result {
	result.Topic = topic.Judge(turn, topic.Scores{Closest: result.Closest, Threshold: result.Threshold}, model)
	return result
}
