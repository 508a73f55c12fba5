package intents

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// dialogues are conversations whose turns are labelled with their topics, and examples of those.
type dialogues struct {
	examples      Corpus
	conversations [][]topic.Exchange
}

func loadDialogues(t testing.TB, folder, name string) dialogues {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder, name+"-intents.json"))
	require.NoError(t, err)
	var config protocol.Config
	require.NoError(t, json.Unmarshal(data, &config))
	d := dialogues{examples: Corpus{}}
	for name, intent := range config.Intents {
		d.examples[name] = intent.Examples
	}
	data, err = os.ReadFile(filepath.Join(folder, name+".jsonl"))
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var conversation struct{ Turns []topic.Exchange }
		require.NoError(t, json.Unmarshal(line, &conversation))
		d.conversations = append(d.conversations, conversation.Turns)
	}
	return d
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
	kept := dialogues{examples: Corpus{}}
	names := slices.Sorted(maps.Keys(d.examples))
	for _, i := range random.Perm(len(names))[:min(intents, len(names))] {
		all := d.examples[names[i]]
		for _, j := range random.Perm(len(all))[:min(examples, len(all))] {
			kept.examples[names[i]] = append(kept.examples[names[i]], all[j])
		}
	}
	dropped := func(e topic.Exchange) bool { return e.Intent != "" && kept.examples[e.Intent] == nil }
	for _, conversation := range d.conversations {
		if !slices.ContainsFunc(conversation, dropped) {
			kept.conversations = append(kept.conversations, conversation)
		}
	}
	return kept
}

// setup is how the router is configured. Without a model, the built-in classifier is alone.
type setup struct {
	model    *realModel
	noMemory bool
}

// router returns a function that gives the intent whose agent gets a turn, if any does.
func (s setup) router(t testing.TB, examples Corpus) func(topic.Turn) string {
	var settings protocol.RouterConfig
	if s.model != nil {
		settings.Embeddings = &s.model.config
	}
	embedders := map[string]embeddings.Embedder{"openai": s.model}
	service := New(memstore.New(time.Now), embedders, time.Now, slog.New(slog.DiscardHandler))
	require.NoError(t, service.Train(t.Context(), examples, settings.Embeddings))
	return func(turn topic.Turn) string {
		result, err := service.ClassifyTurn(t.Context(), turn, settings)
		require.NoError(t, err)
		require.Empty(t, result.Note)
		if !turn.Ongoing {
			return result.Intent
		}
		return cmp.Or(result.Topic.Opens.Intent, turn.Intent)
	}
}

// turnTally counts the turns that reached the right agent.
type turnTally struct {
	turns, rightTurns, openers, rightOpeners int
	mistakes                                 []string
}

// play routes each conversation as the router would, so a mistake carries over to the next turn.
func (t *turnTally) play(tb testing.TB, d dialogues, s setup) {
	route := s.router(tb, d.examples)
	for _, conversation := range d.conversations {
		var turn topic.Turn
		var lastLabel string
		for _, labelled := range conversation {
			turn.Text = labelled.Text
			got := route(turn)
			if labelled.Intent != "" {
				t.count(labelled, got, labelled.Intent != lastLabel)
				lastLabel = labelled.Intent
			}
			if got == "" {
				continue
			}
			turn.Ongoing, turn.Intent = true, got
			if !s.noMemory {
				exchange := topic.Exchange{Text: labelled.Text, Answer: labelled.Answer, Intent: got}
				turn.Earlier = append(turn.Earlier, exchange)
			}
		}
	}
}

func (t *turnTally) count(labelled topic.Exchange, got string, opens bool) {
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

func (t *turnTally) ofTurns() float64   { return 100 * float64(t.rightTurns) / float64(t.turns) }
func (t *turnTally) ofOpeners() float64 { return 100 * float64(t.rightOpeners) / float64(t.openers) }

func TestCustomerServiceConversations(t *testing.T) {
	for _, name := range []string{"shop-en", "shop-zh", "helpdesk-en", "clinic-en", "telecom-zh"} {
		t.Run(name, func(t *testing.T) {
			d := loadDialogues(t, "testdata/conversations", name)
			var total turnTally
			total.play(t, d, setup{})
			t.Logf("%.1f%% of turns, %.1f%% of openers\n%s",
				total.ofTurns(), total.ofOpeners(), strings.Join(total.mistakes, "\n"))
			assert.GreaterOrEqual(t, total.ofTurns(), 85.0)
			assert.GreaterOrEqual(t, total.ofOpeners(), 85.0)
		})
	}
}

// BenchmarkDialogues scores each set of conversations in the folder that REACH_CONVERSATION_DATA names. The folder is
// laid out as testdata/conversations is.
func BenchmarkDialogues(b *testing.B) { measureDialogues(b, nil) }

func BenchmarkEmbeddingsOnDialogues(b *testing.B) { measureDialogues(b, newRealModel(b)) }

func measureDialogues(b *testing.B, model *realModel) {
	usual := setup{model: model}
	folder := os.Getenv("REACH_CONVERSATION_DATA")
	if folder == "" {
		b.Skip("REACH_CONVERSATION_DATA is not set: see docs/intents.md")
	}
	files, err := filepath.Glob(filepath.Join(folder, "*.jsonl"))
	require.NoError(b, err)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl")
		d := loadDialogues(b, folder, name)
		draws := func(count, intents, examples int) (drawn []dialogues) {
			random := rand.New(rand.NewPCG(7, 7))
			for range count {
				drawn = append(drawn, d.draw(random, intents, examples))
			}
			return drawn
		}
		measure(b, name+"/all", usual, d)
		measure(b, name+"/tuning-half", usual, d.half(0))
		measure(b, name+"/other-half", usual, d.half(1))
		measure(b, name+"/no-memory", setup{model: model, noMemory: true}, d)
		measure(b, name+"/10-examples", usual, draws(3, len(d.examples), 10)...)
		measure(b, name+"/5-examples", usual, draws(3, len(d.examples), 5)...)
		measure(b, name+"/3-intents-5-examples", usual, draws(40, 3, 5)...)
	}
}

func measure(b *testing.B, name string, s setup, sets ...dialogues) {
	b.Run(name, func(b *testing.B) {
		var total turnTally
		for b.Loop() {
			for _, d := range sets {
				total.play(b, d, s)
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(total.ofTurns(), "%turns")
		b.ReportMetric(total.ofOpeners(), "%openers")
	})
}
