package topic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// dialogues are conversations whose turns are labelled with their topics, and examples of those.
type dialogues struct {
	examples      map[string][]string
	conversations [][]Exchange
}

func load(t testing.TB, folder, name string) dialogues {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder, name+"-intents.json"))
	require.NoError(t, err)
	var config protocol.Config
	require.NoError(t, json.Unmarshal(data, &config))
	d := dialogues{examples: map[string][]string{}}
	for name, intent := range config.Intents {
		d.examples[name] = intent.Examples
	}
	data, err = os.ReadFile(filepath.Join(folder, name+".jsonl"))
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var conversation struct{ Turns []Exchange }
		require.NoError(t, json.Unmarshal(line, &conversation))
		d.conversations = append(d.conversations, conversation.Turns)
	}
	return d
}

func (d dialogues) train(t testing.TB) *classify.Model {
	t.Helper()
	model, err := classify.Train(t.Context(), d.examples)
	require.NoError(t, err)
	return model
}

// half keeps every other conversation, starting with number 0 or 1.
func (d dialogues) half(first int) dialogues {
	kept := dialogues{examples: d.examples}
	for i := first; i < len(d.conversations); i += 2 {
		kept.conversations = append(kept.conversations, d.conversations[i])
	}
	return kept
}

// draw keeps some random intents, some random examples of each, and the conversations that need no other intent.
func (d dialogues) draw(random *rand.Rand, intents, examples int) dialogues {
	kept := dialogues{examples: map[string][]string{}}
	names := slices.Sorted(maps.Keys(d.examples))
	for _, i := range random.Perm(len(names))[:min(intents, len(names))] {
		all := d.examples[names[i]]
		for _, j := range random.Perm(len(all))[:min(examples, len(all))] {
			kept.examples[names[i]] = append(kept.examples[names[i]], all[j])
		}
	}
	dropped := func(e Exchange) bool { return e.Intent != "" && kept.examples[e.Intent] == nil }
	for _, conversation := range d.conversations {
		if !slices.ContainsFunc(conversation, dropped) {
			kept.conversations = append(kept.conversations, conversation)
		}
	}
	return kept
}

func judge(model *classify.Model, turn Turn) Verdict {
	return Judge(turn, Scores{Closest: model.Rank(turn.Text, 3), Threshold: classify.DefaultThreshold}, model)
}

// route returns the intent whose agent gets the turn, if any does.
func route(model *classify.Model, turn Turn) string {
	if !turn.Ongoing {
		closest := model.Rank(turn.Text, 1)
		if len(closest) == 0 || closest[0].Score < classify.DefaultThreshold {
			return ""
		}
		return closest[0].Intent
	}
	if verdict := judge(model, turn); !verdict.Stays() {
		return verdict.Opens.Intent
	}
	return turn.Intent
}

// tally counts the turns that reached the right agent.
type tally struct {
	turns, rightTurns, openers, rightOpeners int
	mistakes                                 []string
}

// play routes each conversation as the router would, so a mistake carries over to the next turn.
func (t *tally) play(model *classify.Model, conversations [][]Exchange, memory bool) {
	for _, conversation := range conversations {
		var turn Turn
		var topic string
		for _, labelled := range conversation {
			turn.Text = labelled.Text
			got := route(model, turn)
			if labelled.Intent != "" {
				t.count(labelled, got, labelled.Intent != topic)
				topic = labelled.Intent
			}
			if got == "" {
				continue
			}
			turn.Ongoing, turn.Intent = true, got
			if memory {
				turn.Earlier = append(turn.Earlier, Exchange{Text: labelled.Text, Answer: labelled.Answer, Intent: got})
			}
		}
	}
}

func (t *tally) count(labelled Exchange, got string, opens bool) {
	t.turns++
	if opens {
		t.openers++
	}
	if got != labelled.Intent {
		t.mistakes = append(t.mistakes, fmt.Sprintf("%q is for %s, not %q", labelled.Text, labelled.Intent, got))
		return
	}
	t.rightTurns++
	if opens {
		t.rightOpeners++
	}
}

func (t *tally) ofTurns() float64   { return 100 * float64(t.rightTurns) / float64(t.turns) }
func (t *tally) ofOpeners() float64 { return 100 * float64(t.rightOpeners) / float64(t.openers) }

func TestCustomerServiceConversations(t *testing.T) {
	for _, name := range []string{"shop-en", "shop-zh", "helpdesk-en", "clinic-en", "telecom-zh"} {
		t.Run(name, func(t *testing.T) {
			d := load(t, "testdata", name)
			var total tally
			total.play(d.train(t), d.conversations, true)
			t.Logf("%.1f%% of turns, %.1f%% of openers\n%s",
				total.ofTurns(), total.ofOpeners(), strings.Join(total.mistakes, "\n"))
			assert.GreaterOrEqual(t, total.ofTurns(), 80.0)
			assert.GreaterOrEqual(t, total.ofOpeners(), 85.0)
		})
	}
}

// BenchmarkDialogues scores each set of conversations in the folder that REACH_CONVERSATION_DATA names. The folder is
// laid out as testdata is.
func BenchmarkDialogues(b *testing.B) {
	folder := os.Getenv("REACH_CONVERSATION_DATA")
	if folder == "" {
		b.Skip("REACH_CONVERSATION_DATA is not set: see docs/conversations.md")
	}
	files, err := filepath.Glob(filepath.Join(folder, "*.jsonl"))
	require.NoError(b, err)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl")
		d := load(b, folder, name)
		draws := func(count, intents, examples int) (drawn []dialogues) {
			random := rand.New(rand.NewPCG(7, 7))
			for range count {
				drawn = append(drawn, d.draw(random, intents, examples))
			}
			return drawn
		}
		measure(b, name+"/all", true, d)
		measure(b, name+"/tuning-half", true, d.half(0))
		measure(b, name+"/other-half", true, d.half(1))
		measure(b, name+"/no-memory", false, d)
		measure(b, name+"/10-examples", true, draws(3, len(d.examples), 10)...)
		measure(b, name+"/5-examples", true, draws(3, len(d.examples), 5)...)
		measure(b, name+"/3-intents-5-examples", true, draws(40, 3, 5)...)
	}
}

func measure(b *testing.B, name string, memory bool, sets ...dialogues) {
	b.Run(name, func(b *testing.B) {
		var total tally
		for b.Loop() {
			for _, d := range sets {
				total.play(d.train(b), d.conversations, memory)
			}
		}
		b.ReportMetric(total.ofTurns(), "%turns")
		b.ReportMetric(total.ofOpeners(), "%openers")
	})
}
