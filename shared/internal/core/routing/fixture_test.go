package routing_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// agents are the agents of every test. Only "payroll" is down.
var agents = []struct {
	id, capability string
	online         bool
}{
	{"orders", "track", true},
	{"care", "refund", true},
	{"payroll", "pay", false},
}

// world is a routing.World with fixed answers. It records the questions that are costly to answer.
type world struct {
	classification routing.Classification

	classified []string
}

func (w *world) Count(target protocol.Target) (known, online int) {
	for _, agent := range agents {
		// An empty target selects by no label at all, so it fits every agent.
		if !target.IsZero() && target.Agent != agent.id && target.Role != agent.capability {
			continue
		}
		known++
		if agent.online {
			online++
		}
	}
	return known, online
}

func (w *world) Classify(turn topic.Turn) routing.Classification {
	w.classified = append(w.classified, turn.Text)
	return w.classification
}

// readsAs is the verdict of a classifier that is sure of an intent.
func readsAs(intent string) routing.Classification {
	return routing.Classification{IntentScore: protocol.IntentScore{Intent: intent, Score: 0.9}}
}

// newQuestion builds a question from a config in YAML and an envelope in JSON.
func newQuestion(t *testing.T, configText, message string) routing.Question {
	t.Helper()
	parsed, _, err := config.Parse([]byte(configText))
	require.NoError(t, err)
	snapshot, err := config.Compile(parsed)
	require.NoError(t, err)
	question := routing.Question{Config: snapshot}
	require.NoError(t, json.Unmarshal([]byte(message), &question.Message))
	return question
}

// rulesNamed returns rules of the question's config, in the order of the names.
func rulesNamed(t *testing.T, question routing.Question, names ...string) []protocol.Rule {
	t.Helper()
	all := question.Config.Config.Rules
	var rules []protocol.Rule
	for _, name := range names {
		i := slices.IndexFunc(all, func(rule protocol.Rule) bool { return rule.Name == name })
		require.NotEqual(t, -1, i, "the config has no rule %s", name)
		rules = append(rules, all[i])
	}
	return rules
}

// route is the part of an answer that says where the message goes, and why.
type route struct {
	stage        protocol.Stage
	rule, target string
}

func routeOf(answer routing.Answer) route {
	return route{answer.Stage, answer.Rule, answer.Action.Target.String()}
}
