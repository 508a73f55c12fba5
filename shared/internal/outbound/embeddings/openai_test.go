package embeddings

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestOpenAI(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, `{"model":"small","input":["a","b"]}`, string(body))
		assert.Equal(t, "/v1/embeddings", r.URL.Path)
		assert.Equal(t, "Bearer key", r.Header.Get("Authorization"))
		fmt.Fprint(w, `{"data":[{"index":1,"embedding":[0,1]},{"index":0,"embedding":[1,0]}]}`)
	}))
	defer server.Close()
	for _, path := range []string{"", "/", "/v1", "/v1/", "/v1/embeddings", "/v1/embeddings?api-version=1"} {
		cfg := protocol.Embeddings{
			Endpoint: server.URL + path, Model: "small", Headers: map[string]string{"Authorization": "Bearer key"},
		}
		vectors, err := NewOpenAI(server.Client()).Embed(t.Context(), cfg, []string{"a", "b"})
		require.NoError(t, err)
		assert.Equal(t, [][]float32{{1, 0}, {0, 1}}, vectors)
	}
}
