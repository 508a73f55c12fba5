package vectors

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// space makes up embeddings. A text's is the sum of three random directions: one that all texts have, its topic's,
// and its own.
type space struct {
	dimensions int
	// packing is the cosine similarity of unrelated texts.
	packing float64
	random  *rand.Rand
}

func newSpace(dimensions int, packing float64) space {
	return space{dimensions, packing, rand.New(rand.NewPCG(1, 1))}
}

func (s space) text(topic int) Vector {
	common, ofTopic := rand.New(rand.NewPCG(2, 2)), rand.New(rand.NewPCG(uint64(topic), 3))
	values := make([]float32, s.dimensions)
	for i := range values {
		particular := (ofTopic.NormFloat64() + s.random.NormFloat64()) / math.Sqrt2
		values[i] = float32(math.Sqrt(s.packing)*common.NormFloat64() + math.Sqrt(1-s.packing)*particular)
	}
	return Quantize(values)
}

func (s space) examples(intents, each int) map[string][]Vector {
	examples := map[string][]Vector{}
	for topic := range intents {
		for range each {
			examples[name(topic)] = append(examples[name(topic)], s.text(topic))
		}
	}
	return examples
}

func name(topic int) string { return fmt.Sprint("intent", topic) }

func encode(t testing.TB, examples map[string][]Vector) []byte {
	t.Helper()
	index, err := Train(t.Context(), examples)
	require.NoError(t, err)
	data, err := json.Marshal(index)
	require.NoError(t, err)
	return data
}

func decode(t testing.TB, data []byte) (index Index) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &index))
	return index
}

// train returns the model as another instance would load it.
func train(t testing.TB, examples map[string][]Vector) *Model {
	t.Helper()
	model, err := Open(decode(t, encode(t, examples)))
	require.NoError(t, err)
	return model
}

// intentOf is the intent that a text gets at the default threshold, if its words say nothing.
func intentOf(m *Model, text Vector) string {
	scores := m.Rank(text, nil)
	if len(scores) == 0 || scores[0].Score < 0.5 {
		return ""
	}
	return scores[0].Intent
}

func TestOneThresholdServesEveryModelAndSize(t *testing.T) {
	for _, packing := range []float64{0, 0.4, 0.8} {
		for _, size := range [][2]int{{1, 2}, {1, 10}, {2, 2}, {3, 2}, {3, 10}, {10, 10}, {60, 2}, {2, 150}} {
			t.Run(fmt.Sprint(packing, size), func(t *testing.T) {
				s := newSpace(384, packing)
				model := train(t, s.examples(size[0], size[1]))
				for i := range 20 {
					assert.Equal(t, name(i%size[0]), intentOf(model, s.text(i%size[0])))
					assert.Empty(t, intentOf(model, s.text(1000+i)))
				}
			})
		}
	}
}

func at(values ...float32) Vector { return Quantize(values) }

func TestAllExamplesCountAndNotOnlyTheNearest(t *testing.T) {
	model := train(t, map[string][]Vector{
		"around": {at(2, 1, 0, 0, 0), at(2, 0, 1, 0, 0), at(2, -1, 0, 0, 0), at(2, 0, -1, 0, 0)},
		"stray":  {at(2.1, 0, 0, 1, 0), at(0, 0, 0, 0, 1)},
	})
	text := at(1, 0, 0, 0, 0)
	require.Equal(t, "stray", model.Nearest(text)[0].Intent)
	assert.Equal(t, "around", intentOf(model, text))
}

func TestABroadIntentNeedsALargerMargin(t *testing.T) {
	s := newSpace(64, 0)
	examples := s.examples(2, 10)
	for topic := range 10 {
		examples[name(1)][topic] = s.text(100 + topic)
	}
	machines := train(t, examples).fit.Machines
	assert.Greater(t, machines[1].Chance, machines[0].Chance)
}

func TestWordsDecideWhereVectorsCannot(t *testing.T) {
	same := at(1, 0)
	model := train(t, map[string][]Vector{"a": {same, same}, "b": {same, same}})
	for _, intent := range []string{"a", "b"} {
		joined := model.Rank(same, []protocol.IntentScore{{Intent: intent, Score: 1}})
		assert.Equal(t, intent, joined[0].Intent)
		assert.LessOrEqual(t, joined[0].Score, 1.0)
	}
}

func TestVectorsThatDoNotTellIntentsApartCountForLess(t *testing.T) {
	s := newSpace(64, 0.5)
	blind := train(t, map[string][]Vector{"intent0": s.examples(1, 10)[name(0)], "intent1": s.examples(1, 10)[name(0)]})
	sharp := train(t, s.examples(2, 10))
	assert.Less(t, blind.fit.Calibration.Share, 0.5)
	assert.Greater(t, sharp.fit.Calibration.Share, 0.5)
}

func TestATextLikeAnExampleOfOneIntentRoutesHoweverMixedTheOthersAre(t *testing.T) {
	own, shared := at(1, 0), at(0, 1)
	model := train(t, map[string][]Vector{"a": {own, shared, shared, shared}, "b": {shared, shared, shared, shared}})
	assert.Equal(t, "a", intentOf(model, own))

	s := newSpace(384, 0.5)
	scattered := map[string][]Vector{}
	for topic := range 300 {
		scattered[name(topic%3)] = append(scattered[name(topic%3)], s.text(topic))
	}
	model = train(t, scattered)
	for intent, examples := range scattered {
		for _, example := range examples {
			assert.Equal(t, intent, intentOf(model, example))
		}
	}
}

func TestDegenerateVectorsStillClassify(t *testing.T) {
	for title, examples := range map[string]map[string][]Vector{
		"one example":    {"a": {at(1, 0)}},
		"equal examples": {"a": {at(1, 0), at(1, 0)}},
		"opposites":      {"a": {at(1, 0)}, "b": {at(-1, 0)}},
		"a zero vector":  {"a": {at(1, 0), at(0, 0)}, "b": {at(0, 0)}},
	} {
		model := train(t, examples)
		assert.Equal(t, "a", intentOf(model, at(1, 0)), title)
		assert.Empty(t, intentOf(model, at(0, 1)), title)
		assert.Empty(t, model.Rank(at(0, 0), nil), title)
	}
}

func TestTrainingIsDeterministic(t *testing.T) {
	examples := newSpace(32, 0.3).examples(20, 5)
	assert.Equal(t, encode(t, examples), encode(t, examples))
}

func TestTrainingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Train(ctx, newSpace(8, 0).examples(2, 2))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestManyExamplesMakeABoundedIndex(t *testing.T) {
	s := newSpace(64, 0.5)
	model := train(t, s.examples(2, maxVectors))
	assert.Len(t, model.rows, maxVectors)
	assert.Equal(t, name(1), intentOf(model, s.text(1)))
}

func TestTheSearchForRivalsKeepsToItsBudget(t *testing.T) {
	rows := newTable(newSpace(256, 0).examples(100, 1))
	assert.Len(t, newRivalSearch(rows, 100, 256).nearest(group{0, 0, 1}), maxRivals)
	assert.Len(t, newRivalSearch(rows, searchBudget/100/64, 256).rows[0].vector, 64)
	assert.Empty(t, newRivalSearch(rows, searchBudget/100/8, 256).nearest(group{0, 0, 1}))
}

func TestAFitInAnotherFormatLeavesOnlyCosines(t *testing.T) {
	index := decode(t, encode(t, map[string][]Vector{"a": {at(3, 4)}}))
	index.Fit.Format++
	model, err := Open(index)
	require.NoError(t, err)
	assert.False(t, model.Trained())
	assert.InDelta(t, 0.6, model.Nearest(at(1, 0))[0].Score, 0.002)
}

func TestADamagedIndexIsRefused(t *testing.T) {
	data := encode(t, newSpace(8, 0).examples(2, 2))
	for i, damage := range []func(*Index){
		func(x *Index) { x.Dimensions++ },
		func(x *Index) { x.Intents["other"] = nil },
		func(x *Index) { x.Fit.Calibration.Width = 0 },
		func(x *Index) { x.Fit.Machines[0].Chance = 0 },
		func(x *Index) { x.Fit.Machines[0].Intent = 2 },
		func(x *Index) { x.Fit.Machines[0].Rows[0] = 4 },
		func(x *Index) { x.Fit.Machines[0].Weights = nil },
	} {
		index := decode(t, data)
		damage(&index)
		_, err := Open(index)
		assert.ErrorIs(t, err, errDamaged, i)
	}
}

func TestQuantizingKeepsCosines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	a, b := make([]float32, 1024), make([]float32, 1024)
	var ab, aa, bb float64
	for i := range a {
		x := random.NormFloat64()
		y := x + random.NormFloat64()
		a[i], b[i], ab, aa, bb = float32(x), float32(y), ab+x*y, aa+x*x, bb+y*y
	}
	assert.InDelta(t, ab/math.Sqrt(aa*bb), cosine(newPoint(Quantize(a)), newPoint(Quantize(b))), 0.001)
}

func BenchmarkTrain(b *testing.B) {
	for _, size := range []struct{ intents, each, dimensions int }{
		{150, 10, 384}, {5000, 10, 384}, {5000, 10, 8192}, {5, 10_000, 8192}, {protocol.MaxExamples, 1, 384},
	} {
		b.Run(fmt.Sprintf("%dx%dx%d", size.intents, size.each, size.dimensions), func(b *testing.B) {
			examples := newSpace(size.dimensions, 0.3).examples(size.intents, size.each)
			var data []byte
			for b.Loop() {
				data = encode(b, examples)
			}
			b.ReportMetric(float64(len(data))/1e6, "MB")
		})
	}
}

func BenchmarkRank(b *testing.B) {
	s := newSpace(384, 0.3)
	model, text := train(b, s.examples(150, 10)), s.text(0)
	for b.Loop() {
		model.Rank(text, nil)
	}
}
