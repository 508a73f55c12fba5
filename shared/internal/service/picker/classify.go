package picker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/agent-reach/agent-reach/shared/internal/core/agentclassifier"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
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
		verdict, err := p.askClassifier(ctx, cfg, message, turn)
		if err == nil {
			return verdict, nil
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

// askClassifier has the classifier agent judge a turn. It fails if the agent does, or if its answer cannot be used.
func (p *Picker) askClassifier(
	ctx context.Context, cfg *config.Snapshot, message protocol.Envelope, turn topic.Turn,
) (routing.Classification, error) {
	all, err := p.Agents.Find(ctx, cfg, protocol.Target{}, agents.Cached)
	if err != nil {
		return routing.Classification{}, err
	}
	settings := cfg.Config.Router
	question := agentclassifier.NewQuestion(registrationOf(all, settings.Classifier), describeIntents(cfg, all), turn)
	reply, err := p.Client.Consult(ctx, cfg, protocol.Envelope{
		Receiver: settings.Classifier, Intent: "classify", Payload: question.Payload(),
		CorrelationID: message.CorrelationID, TraceID: message.TraceID,
	})
	if err != nil {
		return routing.Classification{}, err
	}
	answer, ok := agentclassifier.Read(reply, question.Intents)
	if !ok || (answer.Invented && !routing.HasRuleFor(cfg, message, answer.Intent)) {
		return routing.Classification{}, protocol.Errorf(protocol.CodeInvalidResponse, "the answer names no one intent")
	}
	return applyThreshold(answer.IntentScore, settings, turn), nil
}

// registrationOf returns the zero Registration if there is no such agent.
func registrationOf(all []agents.Agent, id string) protocol.Registration {
	for _, agent := range all {
		if agent.ID == id {
			return *agent.Registration
		}
	}
	return protocol.Registration{}
}

// describeIntents maps the config's intents and the agents' capabilities to their descriptions. Where the config has
// none, that of an agent with the capability serves.
func describeIntents(cfg *config.Snapshot, all []agents.Agent) map[string]string {
	descriptions := map[string]string{}
	for name, intent := range cfg.Config.Intents {
		descriptions[name] = intent.Description
	}
	settings := cfg.Config.Router
	for _, agent := range all {
		if agent.ID == settings.Classifier || agent.ID == settings.Summarizer {
			continue
		}
		for _, name := range agent.Capabilities {
			descriptions[name] = cmp.Or(descriptions[name], agent.Descriptions[name], agent.Description)
		}
	}
	return descriptions
}

func applyThreshold(
	guess protocol.IntentScore,
	settings protocol.RouterConfig,
	turn topic.Turn,
) routing.Classification {
	verdict := routing.Classification{Threshold: *cmp.Or(settings.IntentThreshold, new(agentThreshold))}
	if guess.Intent != "" {
		verdict.Closest = []protocol.IntentScore{guess}
		if guess.Score >= verdict.Threshold {
			verdict.IntentScore = guess
		}
	}
	if turn.Ongoing {
		verdict.Topic = topic.ByIntent(turn, verdict.IntentScore)
	}
	return verdict
}
