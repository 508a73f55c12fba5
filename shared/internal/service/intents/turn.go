package intents

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ClassifyTurn finds the intent of a turn's text, if it has one. In an ongoing conversation it also sets Result.Topic.
// It never trains. It fails only if this instance has never been able to read the store.
func (s *Service) ClassifyTurn(ctx context.Context, turn topic.Turn, settings protocol.RouterConfig) (Result, error) {
	found, err := s.read(ctx, turn.Text, settings)
	if err != nil || !turn.Ongoing {
		return found.Result, err
	}
	result := found.Result
	byCosine := result.Source == SourceEmbeddings && (!found.embedded || settings.Embeddings.Threshold != nil)
	if byCosine {
		result.Topic = found.judgeCosines(turn)
	} else {
		result.Topic = topic.Judge(turn, scoresOf(result), found.analysis)
	}
	return result, nil
}

// TurnByModel is ClassifyTurn with the given built-in model.
func TurnByModel(model *classify.Model, turn topic.Turn, settings protocol.RouterConfig) Result {
	analysis := model.Analyze(turn.Text)
	result := byAnalysis(analysis, settings)
	if turn.Ongoing {
		result.Topic = topic.Judge(turn, scoresOf(result), analysis)
	}
	return result
}

func scoresOf(result Result) topic.Scores {
	return topic.Scores{Closest: result.Closest, Threshold: result.Threshold}
}

// judgeCosines judges a turn whose Result holds cosine similarities. Their scale differs from model to model, so they
// only name the one topic that the turn may open. Scores on the built-in scale decide whether it does.
func (r reading) judgeCosines(turn topic.Turn) topic.Verdict {
	ranked := r.joined
	if !r.embedded {
		ranked = r.analysis.Rank(maxClosest)
	}
	var scores topic.Scores
	for _, candidate := range ranked {
		if candidate.Intent == r.Intent || candidate.Intent == turn.Intent {
			scores.Closest = append(scores.Closest, candidate)
		}
	}
	verdict := topic.Judge(turn, scores, r.analysis)
	if !verdict.Stays() {
		verdict.Opens.Score = r.Score
	}
	return verdict
}
