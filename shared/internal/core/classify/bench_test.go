package classify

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

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// clinc reads CLINC150 (Larson and others, 2019, CC BY 3.0) from the folder in REACH_INTENT_DATA.
func clinc(b *testing.B) (examples map[string][]string, phrases []phrase) {
	b.Helper()
	folder := os.Getenv("REACH_INTENT_DATA")
	if folder == "" {
		b.Skip("REACH_INTENT_DATA is not set: see docs/intents.md")
	}
	data, err := os.ReadFile(filepath.Join(folder, "clinc150-10shot.json"))
	require.NoError(b, err)
	var config protocol.Config
	require.NoError(b, json.Unmarshal(data, &config))
	examples = map[string][]string{}
	for name, intent := range config.Intents {
		examples[name] = intent.Examples
	}
	data, err = os.ReadFile(filepath.Join(folder, "clinc150-val.jsonl"))
	require.NoError(b, err)
	for line := range bytes.Lines(data) {
		var p phrase
		require.NoError(b, json.Unmarshal(line, &p))
		phrases = append(phrases, p)
	}
	return examples, phrases
}

func (t tally) report(b *testing.B) {
	b.ReportMetric(100*t.accuracy(), "%accuracy")
	b.ReportMetric(100*t.rejection(), "%rejection")
}

// BenchmarkAccuracy trains on random subsets of the intents, whose other phrases are then off-topic.
func BenchmarkAccuracy(b *testing.B) {
	all, phrases := clinc(b)
	names := slices.Sorted(maps.Keys(all))
	for _, size := range []struct{ intents, examples, draws int }{
		{150, 10, 1}, {150, 2, 1}, {30, 10, 10}, {10, 10, 20}, {10, 2, 20}, {3, 10, 40}, {3, 5, 40}, {3, 2, 40},
		{2, 10, 40}, {2, 2, 40}, {1, 10, 40}, {1, 2, 40},
	} {
		b.Run(fmt.Sprintf("%dx%d", size.intents, size.examples), func(b *testing.B) {
			var total tally
			for b.Loop() {
				random := rand.New(rand.NewPCG(7, 7))
				for range size.draws {
					examples := map[string][]string{}
					for _, i := range random.Perm(len(names))[:size.intents] {
						examples[names[i]] = all[names[i]][:size.examples]
					}
					total.add(train(b, examples), phrases)
				}
			}
			total.report(b)
		})
	}
}

func BenchmarkCustomerService(b *testing.B) {
	for _, language := range languages {
		b.Run(language, func(b *testing.B) {
			examples, phrases := customerService(b, language)
			var total tally
			for b.Loop() {
				total.add(train(b, examples), phrases)
			}
			total.report(b)
		})
	}
}

// BenchmarkNoise spoils the phrases, but not the examples.
func BenchmarkNoise(b *testing.B) {
	examples, phrases := clinc(b)
	model := train(b, examples)
	for _, n := range noises {
		b.Run(n.name, func(b *testing.B) { reportTally(b, model, n.apply(phrases)) })
	}
}

// BenchmarkLongMessages buries the phrases in small talk. Of CLINC150's on-topic phrases it takes every fifth.
func BenchmarkLongMessages(b *testing.B) {
	run := func(name, language string, model *Model, phrases []phrase) {
		b.Run(name+"/alone", func(b *testing.B) { reportTally(b, model, phrases) })
		for _, characters := range []int{500, 5000} {
			b.Run(fmt.Sprint(name, "/", characters), func(b *testing.B) {
				writer := newLetterWriter(b, language)
				var letters []phrase
				for _, place := range places {
					letters = append(letters, writer.writeAll(phrases, characters, place)...)
				}
				reportTally(b, model, letters)
			})
		}
	}
	for _, language := range languages {
		examples, phrases := customerService(b, language)
		run(language, language, train(b, examples), phrases)
	}
	examples, phrases := clinc(b)
	var sample []phrase
	for i, p := range phrases {
		if i%5 == 0 || p.Intent == "" {
			sample = append(sample, p)
		}
	}
	run("clinc", "english", train(b, examples), sample)
}

// BenchmarkRefusals has each phrase refuse some other intent by its name.
func BenchmarkRefusals(b *testing.B) {
	examples, phrases := clinc(b)
	model := train(b, examples)
	forms := []string{
		"I don't want %[1]s, just %[2]s", "%[2]s. I don't need %[1]s", "forget %[1]s, %[2]s",
		"no need for %[1]s, %[2]s", "instead of %[1]s, %[2]s", "%[2]s, not %[1]s",
	}
	random := rand.New(rand.NewPCG(7, 7))
	for i, p := range phrases {
		refused := p.Intent
		for refused == p.Intent {
			refused = model.intents[random.IntN(len(model.intents))]
		}
		phrases[i].Text = fmt.Sprintf(forms[i%len(forms)], strings.ReplaceAll(refused, "_", " "), p.Text)
	}
	reportTally(b, model, phrases)
}

func reportTally(b *testing.B, model *Model, phrases []phrase) {
	var total tally
	for b.Loop() {
		total.add(model, phrases)
	}
	total.report(b)
}

// BenchmarkRankHuge classifies 1 MiB of text in which no sentence repeats.
func BenchmarkRankHuge(b *testing.B) {
	examples, phrases := clinc(b)
	model := train(b, examples)
	random := rand.New(rand.NewPCG(7, 7))
	for _, kind := range []struct {
		name string
		next func() string
	}{
		{"sentences", func() string { return phrases[random.IntN(len(phrases))].Text + ". " }},
		{"refusals", func() string { return "I don't want " + phrases[random.IntN(len(phrases))].Text + " but " }},
		{"letters", func() string { return madeUpWord(random.Uint64()) + madeUpWord(random.Uint64()) + " " }},
		{"chinese", func() string { return string('一' + random.Int32N(3000)) }},
	} {
		var text strings.Builder
		for text.Len() < 1<<20 {
			text.WriteString(kind.next())
		}
		b.Run(kind.name, func(b *testing.B) {
			for b.Loop() {
				model.Rank(text.String(), 3)
			}
		})
	}
}

func BenchmarkRank(b *testing.B) {
	examples, phrases := clinc(b)
	model := train(b, examples)
	for i := 0; b.Loop(); i++ {
		model.Rank(phrases[i%len(phrases)].Text, 3)
	}
}

func BenchmarkDecode(b *testing.B) {
	examples, _ := clinc(b)
	data := train(b, examples).Encode()
	for b.Loop() {
		_, err := Decode(data)
		require.NoError(b, err)
	}
	b.ReportMetric(float64(len(data))/1e6, "MB")
}

func BenchmarkTrain(b *testing.B) {
	examples, _ := clinc(b)
	for b.Loop() {
		train(b, examples)
	}
}

// BenchmarkTrainAtLimit uses made-up words: a third of them the intent's own, the rest common ones.
func BenchmarkTrainAtLimit(b *testing.B) {
	for _, size := range []struct{ intents, words int }{{5000, 8}, {5000, 60}, {5, 8}} {
		b.Run(fmt.Sprintf("%dintents,%dwords", size.intents, size.words), func(b *testing.B) {
			random := rand.New(rand.NewPCG(7, 7))
			common := rand.NewZipf(random, 1.2, 2, 20_000)
			examples := map[string][]string{}
			for i := range protocol.MaxExamples {
				intent, words := i%size.intents, make([]string, size.words)
				for j := range words {
					if words[j] = madeUpWord(common.Uint64()); j%3 == 0 {
						words[j] = madeUpWord(uint64(20_000 + 6*intent + random.IntN(6)))
					}
				}
				name := fmt.Sprint("intent", intent)
				examples[name] = append(examples[name], strings.Join(words, " "))
			}
			var model *Model
			for b.Loop() {
				model = train(b, examples)
			}
			var recall tally
			for _, name := range model.intents[:min(100, size.intents)] {
				recall.add(model, []phrase{{examples[name][0], name}})
			}
			b.ReportMetric(100*recall.accuracy(), "%own-examples")
			b.ReportMetric(float64(len(model.Encode()))/1e6, "MB")
		})
	}
}

func madeUpWord(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 1))
	letters := make([]byte, 3+random.IntN(5))
	for i := range letters {
		letters[i] = byte('a' + random.IntN(26))
	}
	return string(letters)
}
