package serve_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestListedFunctionsAndBedrockWorkFromALaptop(t *testing.T) {
	const arn = "arn:aws:lambda:us-east-1:123456789012:function:"
	var embedded atomic.Int32
	aws := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Authorization"), "Credential=testing/")
		if strings.HasPrefix(r.URL.Path, "/model/") {
			embedded.Add(1)
			_, _ = io.WriteString(w, `{"embedding": [1, 0]}`)
		} else {
			_, _ = io.WriteString(w, `{"payload": "from the function"}`)
		}
	}))
	defer aws.Close()
	noFile := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": aws.URL, "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": noFile, "AWS_SHARED_CREDENTIALS_FILE": noFile,
	} {
		t.Setenv(name, value)
	}
	server, err := serve.Start(t.Context(),
		serve.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), AllowedARNs: []string{arn + "orders"}})
	require.NoError(t, err)
	defer server.Close()
	router := client.New(server.URL(), "")

	_, err = router.Register(t.Context(),
		protocol.Registration{ID: "other", Format: protocol.FormatLambda, Endpoint: arn + "other"})
	assert.Equal(t, protocol.CodeEndpointForbidden, protocol.CodeOf(err))
	_, err = router.Register(t.Context(), protocol.Registration{ID: "orders", Format: protocol.FormatLambda,
		Endpoint: arn + "orders", Capabilities: []string{"orders"}})
	require.NoError(t, err)
	_, err = router.PutConfig(t.Context(),
		[]byte(`{router: {embeddings: {provider: bedrock}}, intents: {orders: {examples: [where is my order]}}}`))
	require.NoError(t, err)

	reply, err := router.Send(t.Context(), protocol.Envelope{Payload: json.RawMessage(`"no word in common"`)})
	require.NoError(t, err)
	assert.JSONEq(t, `"from the function"`, string(reply.Payload))
	assert.Positive(t, embedded.Load())
}
