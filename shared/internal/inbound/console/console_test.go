package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

func get(path string, header http.Header) *httptest.ResponseRecorder {
	api := httpapi.New(httpapi.Options{})
	Mount(api)
	request, response := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil), httptest.NewRecorder()
	request.Header = header
	api.ServeHTTP(response, request)
	return response
}

// API Gateway would damage a binary file.
func TestEveryFileIsTextUnderThePolicy(t *testing.T) {
	require.NoError(t, fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		response := get("/console"+strings.TrimPrefix(name, "static"), http.Header{})
		require.Equal(t, http.StatusOK, response.Code, name)
		require.NotEmpty(t, response.Header().Get("Content-Type"), name)
		require.True(t, utf8.Valid(response.Body.Bytes()), name)
		require.Contains(t, response.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
		require.NotContains(t, response.Header().Get("Content-Security-Policy"), "unsafe", name)
		return nil
	}))
}

func TestTheWayInKeepsThePrefix(t *testing.T) {
	locations := map[string]string{"": "/console/", "/prod": "/prod/console/", "//elsewhere.example": "/console/"}
	for prefix, want := range locations {
		for _, path := range []string{"/", "/console"} {
			response := get(path, http.Header{"X-Forwarded-Prefix": {prefix}})
			require.Equal(t, http.StatusFound, response.Code)
			require.Equal(t, want, response.Header().Get("Location"))
		}
	}
}

func TestAnUnchangedFileIsNotSentAgain(t *testing.T) {
	first := get("/console/", http.Header{})
	require.Contains(t, first.Body.String(), "<title>Agent-Reach</title>")
	second := get("/console/", http.Header{"If-None-Match": {first.Header().Get("ETag")}})
	require.Equal(t, http.StatusNotModified, second.Code)
}

func TestOtherPathsGetAnErrorEnvelope(t *testing.T) {
	for _, path := range []string{"/console/nothing.js", "/console/lib", "/console/lib/", "/console/..%2Fconsole.go"} {
		response := get(path, http.Header{})
		require.Equal(t, http.StatusNotFound, response.Code, path)
		require.Contains(t, response.Body.String(), `"error_code":"NOT_FOUND"`, path)
	}
}
