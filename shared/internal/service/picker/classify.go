package picker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// agentThreshold applies to a classifier agent's confidence, unless the config sets a threshold.
const agentThreshold = 0.5

// classify asks the classifier agent if the config names one, and the built-in classifier if not or if that fails.
func (p *Picker) classify(
	ctx context.Context, cfg *config.Snapshot, message protocol.Envelope, turn topic.Turn,
) (routing.Classification, error) {
	note := ""
	if agent := cfg.Config.Router.Classifier; agent != "" {
		answer, err := p.askClassifier(ctx, cfg, message, turn.Text)
		if err == nil {
			var verdict routing.Classification
			if verdict, err = readVerdict(answer, cfg.Config.Router); err == nil {
				if turn.Ongoing {
					verdict.Topic = topic.ByIntent(turn, verdict.IntentScore)
				}
				return verdict, nil
			}
		}
		note = fmt.Sprintf("classifier %s failed (%s), so the built-in one answered", agent, telemetry.Code(err))
	}
	result, err := p.Intents.ClassifyTurn(ctx, turn, cfg.Config.Router)
	result.Note = cmp.Or(note, result.Note)
	return classificationOf(result), err
}

func classificationOf(result intents.Result) routing.Classification {
	return routing.Classification{
		IntentScore: protocol.IntentScore{Intent: result.Intent, Score: result.Score},
		Threshold:   result.Threshold, Closest: result.Closest, Note: result.Note, Topic: result.Topic,
	}
}

func (p *Picker) askClassifier(
	ctx context.Context, cfg *config.Snapshot, message protocol.Envelope, text string,
) ([]byte, error) {
	all, err := p.Agents.Find(ctx, cfg, protocol.Target{}, agents.Cached)
	if err != nil {
		return nil, err
	}
	settings := cfg.Config.Router
	names := slices.Collect(maps.Keys(cfg.Config.Intents))
	for _, agent := range all {
		if agent.ID != settings.Classifier && agent.ID != settings.Summarizer {
			names = append(names, agent.Capabilities...)
		}
	}
	slices.Sort(names)
	payload := jsontext.Raw(struct {
		Text    string   `json:"text"`
		Intents []string `json:"intents"`
	}{text, slices.Compact(names)})
	return p.Client.Consult(ctx, cfg, protocol.Envelope{
		Receiver: settings.Classifier, Intent: "classify", Payload: payload,
		CorrelationID: message.CorrelationID, TraceID: message.TraceID,
	})
}

func readVerdict(answer []byte, settings protocol.RouterConfig) (verdict routing.Classification, err error) {
	if text := gjson.GetBytes(answer, "answer").Str; gjson.Valid(text) {
		answer = []byte(text) // A language model writes its JSON as text.
	}
	intent := gjson.GetBytes(answer, "intent")
	if !intent.Exists() || (protocol.Envelope{Intent: intent.Str, Payload: answer}).Validate() != nil {
		return verdict, protocol.Errorf(protocol.CodeInvalidResponse, "the answer has no usable payload.intent")
	}
	guess := protocol.IntentScore{Intent: intent.Str, Score: 1}
	for _, field := range [...]string{"score", "confidence"} {
		if value := gjson.GetBytes(answer, field); value.Type == gjson.Number {
			guess.Score = min(max(value.Num, 0), 1)
		}
	}
	verdict.Threshold = *cmp.Or(settings.IntentThreshold, new(agentThreshold))
	if guess.Intent != "" {
		verdict.Closest = []protocol.IntentScore{guess}
		if guess.Score >= verdict.Threshold {
			verdict.IntentScore = guess
		}
	}
	return verdict, nil
}
