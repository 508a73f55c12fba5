//go:build examples

package examples

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// standInModel makes the server import testdata/sentence_transformers.py.
const standInModel = "PYTHONPATH=testdata"

// startEmbeddings runs the embeddings server until it listens, and returns its base URL.
func (b *bench) startEmbeddings() string {
	port := freePort(b.T)
	b.env = append(b.env, standInModel)
	b.run("python3", examples+"embeddings/server.py", "--port", port)
	url := "http://127.0.0.1:" + port + "/v1"
	require.Eventually(b, func() bool { return answers(url) }, patience, 20*time.Millisecond)
	return url
}

func TestEmbeddingsTeachTheRouterSynonyms(t *testing.T) {
	b := newRouter(t)
	_, err := b.PutConfig(b.ctx, fmt.Appendf(nil, `
router: {embeddings: {endpoint: %q, model: all-MiniLM-L6-v2}}
intents:
  orders: {examples: [where is my parcel, has my package left]}
  refunds: {examples: [I want a refund]}
`, b.startEmbeddings()))
	require.NoError(t, err)
	for text, intent := range map[string]string{"shipment": "orders", "money back": "refunds", "a poem": ""} {
		explained, err := b.Explain(b.ctx, protocol.Envelope{Payload: fmt.Appendf(nil, `{"question": %q}`, text)})
		require.NoError(t, err)
		assert.Equal(t, intent, explained.Intent, text)
	}
}

func TestEmbeddingsSpeakOpenAI(t *testing.T) {
	url := newBench(t, "", "").startEmbeddings() + "/embeddings"
	for _, c := range []struct {
		request string
		status  int
		answer  string
	}{
		{`{"input": "parcel"}`, 200, `"index":0,"embedding":[1.0,0.0,0.0]`},
		{`{"input": ["parcel", "money"]}`, 200, `"index":1,"embedding":[0.0,1.0,0.0]`},
		{`{"input": "parcel", "encoding_format": "base64"}`, 200, `"embedding":"AACAPwAAAAAAAAAA"`},
		{`{"input": "parcel", "model": "sentence-transformers/all-MiniLM-L6-v2"}`, 200, `"object":"list"`},
		{`{"input": "parcel", "model": "another"}`, 404, "only the model all-MiniLM-L6-v2"},
		{`{"input": []}`, 400, `{"error":{"message":"body.input`},
		{`{"input": [1]}`, 400, `{"error":{"message":"body.input`},
		{`{`, 400, "JSON"},
	} {
		res, err := http.Post(url, "application/json", strings.NewReader(c.request))
		require.NoError(t, err)
		answer, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		assert.Equal(t, c.status, res.StatusCode, c.request)
		assert.Contains(t, string(answer), c.answer)
	}
}

func TestEmbeddingsNameAModelThatCannotBeLoaded(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "python3", examples+"embeddings/server.py", "missing")
	cmd.Env = append(cmd.Environ(), standInModel)
	output, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Equal(t, "The model missing cannot be loaded: no such model\n", string(output))
}
