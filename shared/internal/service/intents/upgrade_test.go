package intents

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAModelOfTheFirstFormatRoutesUntilItIsTrainedAgain(t *testing.T) {
	w := newWorld(t)
	corpus := Corpus{"parcels": {"where is my parcel"}, "account": {"帐号登录不上"}}
	model, err := os.ReadFile("../../core/classify/testdata/format1.model")
	require.NoError(t, err)
	digest := digestOf(1, corpus) // This is how the first release named the model of a corpus.
	build := func() (any, error) { return storedModel{Digest: digest, Model: model}, nil }
	require.NoError(t, modelArtifact.publish(t.Context(), w.store, digest, build))

	const onlyForTheNewModel = "無法登錄賬號"
	running, _ := w.instance()
	assert.Equal(t, "parcels", w.classify(running, "track my parcel", nil).Intent)
	assert.Empty(t, w.classify(running, onlyForTheNewModel, nil).Intent)

	w.train(corpus, nil)
	w.pass(freshFor)
	assert.Equal(t, "account", w.classify(running, onlyForTheNewModel, nil).Intent)
}
