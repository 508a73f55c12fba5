//go:build aws

package stack

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/test/lambdatest"
)

// gateway stands in for the REST API in front of one instance of a function, and passes a stream on as it is written.
// The runtime emulator cannot do that.
type gateway struct {
	stack    *stack
	function string
	instance *lambdatest.Instance
	aws      *cloud
	// url ends with the stage.
	url string
}

func (s *stack) startBehindGateway(function string) *gateway {
	s.t.Helper()
	aws, endpoint := s.serveCloud(function)
	log := &transcript{}
	binary := filepath.Join(bootstraps, function)
	instance, err := lambdatest.Start(s.t.Context(), binary, s.environment(function, endpoint), log)
	require.NoError(s.t, err)
	g := &gateway{stack: s, function: function, instance: instance, aws: aws}
	server := httptest.NewServer(http.StripPrefix("/prod", g))
	g.url = server.URL + "/prod"
	s.t.Cleanup(func() {
		<-instance.Exited()
		server.Close()
		if s.t.Failed() {
			s.t.Logf("%s logged:\n%s", function, log)
		}
	})
	return g
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	function, event := g.stack.template.EventOf(r)
	assert.Equal(g.stack.t, g.function, function)
	upload, err := g.instance.Invoke(event)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer upload.Close()
	if err := g.stack.template.PassOn(w, r, upload); g.stack.t.Context().Err() == nil {
		assert.NoError(g.stack.t, err)
	}
}

// send makes a request such as "GET /tasks/1/stream" as the admin, and returns once the headers have come.
func (g *gateway) send(line, body string, headers ...string) *http.Response {
	t := g.stack.t
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, g.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+adminKey)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	return response
}

// unstream gives a streamed response, which the runtime emulator passes on whole, the form of a buffered one.
func unstream(answer []byte) []byte {
	body := bufio.NewReader(bytes.NewReader(answer))
	prelude, err := lambdatest.ReadPrelude(body)
	if err != nil {
		return answer
	}
	text, _ := io.ReadAll(body)
	return jsontext.Raw(struct {
		lambdatest.Prelude
		Body string `json:"body"`
	}{prelude, string(text)})
}

// bodyOf skips the prelude of an upload.
func bodyOf(t testing.TB, upload io.Reader) io.Reader {
	body := bufio.NewReader(upload)
	_, err := lambdatest.ReadPrelude(body)
	require.NoError(t, err)
	return body
}
