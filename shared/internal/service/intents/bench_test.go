package intents

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// These benchmarks measure accuracy with a real model. scripts/measure-embeddings starts one and runs them.

// phrase is a labelled text. Its intent is empty if it is off-topic.
type phrase struct{ Text, Intent string }

// realModel is the model at REACH_EMBEDDINGS_URL. It is asked for each text only once.
type realModel struct {
	config protocol.Embeddings
	known  map[string][]float32
}

func newRealModel(b *testing.B) *realModel {
	config := protocol.Embeddings{
		Endpoint: os.Getenv("REACH_EMBEDDINGS_URL"), Model: os.Getenv("REACH_EMBEDDINGS_MODEL"),
	}
	if config.Endpoint == "" {
		b.Skip("REACH_EMBEDDINGS_URL is not set: see scripts/measure-embeddings")
	}
	return &realModel{config: config, known: map[string][]float32{}}
}

func (m *realModel) Embed(ctx context.Context, _ protocol.Embeddings, texts []string) ([][]float32, error) {
	missing := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return m.known[text] != nil })
	for batch := range slices.Chunk(missing, batchSize) {
		// A busy machine must not cause a timeout, or the built-in classifier would be measured instead.
		answers, err := embeddings.NewOpenAI(http.DefaultClient).Embed(context.WithoutCancel(ctx), m.config, batch)
		if err != nil {
			return nil, err
		}
		for i, answer := range answers {
			m.known[batch[i]] = answer
		}
	}
	answers := make([][]float32, len(texts))
	for i, text := range texts {
		answers[i] = m.known[text]
	}
	return answers, nil
}

// tally counts on-topic phrases that got the right intent, and off-topic ones that got none.
type tally struct{ onTopic, right, offTopic, rejected float64 }

// add trains on corpus and classifies the phrases. Those of an intent that corpus lacks are off-topic.
func (t *tally) add(b *testing.B, model *realModel, corpus Corpus, phrases []phrase) {
	embedders := map[string]embeddings.Embedder{"openai": model}
	service := New(memstore.New(time.Now), embedders, time.Now, slog.New(slog.DiscardHandler))
	require.NoError(b, service.Train(b.Context(), corpus, &model.config))
	for _, p := range phrases {
		result, err := service.ClassifyTurn(
			b.Context(),
			topic.Turn{Text: p.Text},
			protocol.RouterConfig{Embeddings: &model.config},
		)
		require.NoError(b, err)
		require.Equal(b, SourceEmbeddings, result.Source)
		if corpus[p.Intent] != nil {
			t.onTopic++
			t.right += oneIf(result.Intent == p.Intent)
		} else {
			t.offTopic++
			t.rejected += oneIf(result.Intent == "")
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (t *tally) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*t.right/t.onTopic, "%accuracy")
	b.ReportMetric(100*t.rejected/t.offTopic, "%rejection")
}

func readFile(b *testing.B, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(b, err)
	return data
}

// clinc reads CLINC150 (Larson and others, 2019, CC BY 3.0) from the folder in REACH_INTENT_DATA.
func clinc(b *testing.B) (intents map[string]protocol.Intent, phrases []phrase) {
	folder := os.Getenv("REACH_INTENT_DATA")
	if folder == "" {
		b.Skip("REACH_INTENT_DATA is not set: see docs/intents.md")
	}
	var config protocol.Config
	require.NoError(b, json.Unmarshal(readFile(b, folder, "clinc150-10shot.json"), &config))
	for line := range bytes.Lines(readFile(b, folder, "clinc150-val.jsonl")) {
		var p phrase
		require.NoError(b, json.Unmarshal(line, &p))
		phrases = append(phrases, p)
	}
	return config.Intents, phrases
}

// BenchmarkEmbeddingsOnCLINC trains on the same random subsets of the intents as the built-in classifier's benchmark.
func BenchmarkEmbeddingsOnCLINC(b *testing.B) {
	model := newRealModel(b)
	all, phrases := clinc(b)
	names := slices.Sorted(maps.Keys(all))
	for _, size := range []struct{ intents, examples, draws int }{
		{150, 10, 1}, {150, 2, 1}, {30, 10, 10}, {10, 10, 20}, {10, 2, 20}, {3, 10, 40}, {3, 2, 40},
		{2, 10, 40}, {2, 2, 40}, {1, 10, 40}, {1, 2, 40},
	} {
		b.Run(fmt.Sprintf("%dx%d", size.intents, size.examples), func(b *testing.B) {
			var total tally
			for b.Loop() {
				random := rand.New(rand.NewPCG(7, 7))
				for range size.draws {
					drawn := map[string]protocol.Intent{}
					for _, i := range random.Perm(len(names))[:size.intents] {
						drawn[names[i]] = protocol.Intent{Examples: all[names[i]].Examples[:size.examples]}
					}
					total.add(b, model, Collect(drawn, nil), phrases)
				}
			}
			total.report(b)
		})
	}
}

// customerService reads one of the built-in classifier's test sets.
func customerService(b *testing.B, language string) (Corpus, []phrase) {
	var set struct {
		Examples Corpus
		Phrases  map[string][]string
		OffTopic []string `json:"off_topic"`
	}
	require.NoError(b, json.Unmarshal(readFile(b, "../../core/classify/testdata", language+".json"), &set))
	set.Phrases[""] = set.OffTopic
	var phrases []phrase
	for intent, texts := range set.Phrases {
		for _, text := range texts {
			phrases = append(phrases, phrase{text, intent})
		}
	}
	return set.Examples, phrases
}

func BenchmarkEmbeddingsOnCustomerService(b *testing.B) {
	model := newRealModel(b)
	for _, language := range []struct{ examples, phrases string }{
		{"english", "english"}, {"chinese", "chinese"}, {"english", "chinese"},
	} {
		b.Run(language.examples+"-to-"+language.phrases, func(b *testing.B) {
			corpus, _ := customerService(b, language.examples)
			_, phrases := customerService(b, language.phrases)
			var total tally
			for b.Loop() {
				total.add(b, model, corpus, phrases)
			}
			total.report(b)
		})
	}
}
