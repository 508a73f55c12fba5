package router

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The classifier and the summarizer are agents that the router consults for itself. It asks once,
// records no task, and does without them if they fail.

const (
	consultTimeout = 10 * time.Second
	// classifierThreshold applies to a classifier agent's confidence, unless the config sets one.
	classifierThreshold = 0.5
)

func (r *Router) consult(ctx context.Context, cfg *config.Snapshot, id, intent string, payload any, about protocol.Envelope) (json.RawMessage, error) {
	agent, known, err := r.Registry.Lookup(ctx, cfg, id, registry.Cached)
	if err != nil || !known || !agent.Online() {
		return nil, protocol.Errorf(protocol.CodeAgentUnavailable, "agent %s is not online", id)
	}
	ctx, cancel := context.WithTimeout(ctx, min(timeoutOf(cfg, agent), consultTimeout))
	defer cancel()
	reply, err := r.exchange(ctx, cfg, agent, delivery.Call{Envelope: protocol.Envelope{
		ProtocolVersion: protocol.Version, MsgID: newID("m_"), CorrelationID: about.CorrelationID, TraceID: about.TraceID,
		Sender: task.RouterName, Receiver: id, MsgType: protocol.TypeRequest, Intent: intent, Timestamp: r.now(),
		AllowTools: new(false), Payload: jsontext.Raw(payload),
	}}, "")
	switch {
	case err != nil:
		return nil, err
	case reply.Envelope == nil:
		return nil, protocol.Errorf(protocol.CodeInvalidResponse, "agent %s does not answer within the call", id)
	case reply.Envelope.MsgType == protocol.TypeError:
		return nil, reply.Envelope.Failure()
	}
	return reply.Envelope.Payload, nil
}

func (r *Router) classify(ctx context.Context, cfg *config.Snapshot, message protocol.Envelope, text string) (routing.Classification, error) {
	settings, note := cfg.Config.Router, ""
	if settings.Classifier != "" {
		verdict, err := r.askClassifier(ctx, cfg, message, text)
		if err == nil {
			return verdict, nil
		}
		note = fmt.Sprintf("classifier %s failed (%s), so the built-in one answered", settings.Classifier, cmp.Or(protocol.CodeOf(err), protocol.CodeStoreUnavailable))
	}
	result, err := r.semantic.Classify(ctx, text, settings)
	return classificationOf(result, note), err
}

func classificationOf(result intents.Result, note string) routing.Classification {
	return routing.Classification{
		IntentScore: protocol.IntentScore{Intent: result.Intent, Score: result.Score},
		Threshold:   result.Threshold, Closest: result.Closest, Note: cmp.Or(note, result.Note),
	}
}

func (r *Router) askClassifier(ctx context.Context, cfg *config.Snapshot, message protocol.Envelope, text string) (routing.Classification, error) {
	agents, err := r.Registry.All(ctx, cfg, registry.Cached)
	if err != nil {
		return routing.Classification{}, err
	}
	settings := cfg.Config.Router
	intents := slices.Collect(maps.Keys(cfg.Config.Intents))
	for _, agent := range agents {
		if agent.ID != settings.Classifier && agent.ID != settings.Summarizer {
			intents = append(intents, agent.Capabilities...)
		}
	}
	slices.Sort(intents)
	answer, err := r.consult(ctx, cfg, settings.Classifier, "classify", struct {
		Text    string   `json:"text"`
		Intents []string `json:"intents"`
	}{text, slices.Compact(intents)}, message)
	if err != nil {
		return routing.Classification{}, err
	}
	if model := gjson.GetBytes(answer, "answer"); gjson.Valid(model.Str) {
		answer = []byte(model.Str) // a language model writes its JSON as text
	}
	intent := gjson.GetBytes(answer, "intent")
	guess := protocol.IntentScore{Intent: intent.Str, Score: 1}
	if !intent.Exists() || (protocol.Envelope{Intent: guess.Intent, Payload: answer}).Validate() != nil {
		return routing.Classification{}, protocol.Errorf(protocol.CodeInvalidResponse, "the answer has no usable payload.intent")
	}
	for _, field := range [...]string{"score", "confidence"} {
		if value := gjson.GetBytes(answer, field); value.Type == gjson.Number {
			guess.Score = min(max(value.Num, 0), 1)
		}
	}
	verdict := routing.Classification{Threshold: *cmp.Or(settings.IntentThreshold, new(classifierThreshold))}
	if guess.Intent != "" {
		verdict.Closest = []protocol.IntentScore{guess}
	}
	if guess.Intent != "" && guess.Score >= verdict.Threshold {
		verdict.IntentScore = guess
	}
	return verdict, nil
}

// condense brings a message's context within the quota.
func (r *Router) condense(ctx context.Context, cfg *config.Snapshot, message protocol.Envelope) json.RawMessage {
	shared, quota := message.Context, cfg.Settings.ContextQuota
	if summarizer := cfg.Config.Router.Summarizer; summarizer != "" {
		answer, _ := r.consult(ctx, cfg, summarizer, "summarize", struct {
			Context json.RawMessage `json:"context"`
			Quota   int             `json:"quota"`
		}{shared, quota}, message) // a failure is in the log, and trimming takes over
		if summary := cmp.Or(gjson.GetBytes(answer, "summary").Str, gjson.GetBytes(answer, "answer").Str); summary != "" {
			shared = sharedctx.Condensed(shared, summary)
		}
	}
	return sharedctx.Trim(shared, quota)
}
