package eval

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxExchanges bounds the earlier exchanges that go with a turn, so that a long conversation costs no more a turn.
const maxExchanges = 12

// ConversationExplainer is the part of the router's client that a replay needs.
type ConversationExplainer interface {
	Explainer
	ExplainAfter(context.Context, []protocol.Turn, protocol.Envelope) (protocol.Explanation, error)
}

// TurnResult is what the router made of one turn.
type TurnResult struct {
	Line   int    `json:"line"`
	Turn   int    `json:"turn"`
	Text   string `json:"text"`
	Intent string `json:"intent"`
	// Got is the router's intent or, for a turn that was routed without one, its agent. It is empty for no route.
	Got    string         `json:"got"`
	Stage  protocol.Stage `json:"stage,omitempty"`
	Reason string         `json:"reason,omitempty"`
	Right  bool           `json:"-"`
}

// Replay asks the router where each turn would go after those before it, and stops at the first call that fails.
// It calls progress, never concurrently, with the number of conversations done.
func Replay(
	ctx context.Context, router ConversationExplainer, conversations []Conversation, concurrency int,
	progress func(done int),
) ([][]TurnResult, error) {
	replayOne := func(ctx context.Context, conversation Conversation) ([]TurnResult, error) {
		r := replay{router: router}
		results := make([]TurnResult, len(conversation.Turns))
		for i, turn := range conversation.Turns {
			result, err := r.next(ctx, turn)
			if err != nil {
				return nil, fmt.Errorf("line %d: turn %d: %w", conversation.Line, i+1, err)
			}
			result.Line, result.Turn = conversation.Line, i+1
			results[i] = result
		}
		return results, nil
	}
	return inParallel(ctx, conversations, concurrency, progress, replayOne)
}

// replay is one conversation so far. It remembers where the router sent each turn, right or wrong.
type replay struct {
	router  ConversationExplainer
	earlier []protocol.Turn
}

func (r *replay) next(ctx context.Context, turn Turn) (TurnResult, error) {
	e, err := r.explain(ctx, turn.Text)
	result := TurnResult{Text: turn.Text, Intent: turn.Intent, Stage: e.Stage, Reason: e.Reason}
	if err != nil || e.Action == protocol.ActionReject || e.Intent == "" && e.Target == "" {
		return result, err
	}
	r.remember(turn, e)
	result.Got = cmp.Or(e.Intent, e.Target)
	result.Right = strings.EqualFold(result.Got, turn.Intent)
	if !result.Right && e.Intent == "" && turn.Intent != "" {
		result.Right, err = r.serves(ctx, e.Target, turn.Intent)
	}
	return result, err
}

func (r *replay) explain(ctx context.Context, text string) (protocol.Explanation, error) {
	if len(r.earlier) == 0 {
		return r.router.Explain(ctx, question(text))
	}
	return r.router.ExplainAfter(ctx, r.earlier, question(text))
}

func (r *replay) remember(turn Turn, e protocol.Explanation) {
	agent := cmp.Or(e.Target, e.Intent) // Where no agent is registered, one named after the intent stands in.
	r.earlier = append(r.earlier,
		protocol.Turn{Role: protocol.SpeakerUser, Content: turn.Text, Agent: agent, Intent: e.Intent},
		protocol.Turn{Role: protocol.SpeakerAssistant, Content: turn.Answer, Agent: agent, Intent: e.Intent},
	)
	r.earlier = r.earlier[max(len(r.earlier)-2*maxExchanges, 0):]
}

// serves reports whether the router sends an intent to the agent. That judges a turn that got no intent, such as one
// that a rule on keywords took.
func (r *replay) serves(ctx context.Context, agent, intent string) (bool, error) {
	request := question("")
	request.Labels = map[string]string{"capability": intent}
	e, err := r.router.Explain(ctx, request)
	return e.Target == agent && e.Stage != protocol.StageDefault, err
}
