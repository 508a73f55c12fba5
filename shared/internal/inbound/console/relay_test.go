//go:build browser

package console_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
)

// relay stands between the browser and a router, and lets a test break the streams that pass through it.
type relay struct {
	*httptest.Server
	// refusal is the HTTP status with which streams are refused. Zero lets them through.
	refusal atomic.Int64
	// posts counts the requests sent, and resumes the attempts to follow one.
	posts, resumes atomic.Int64
}

// behindRelay makes the browser reach the router through a relay, which passes each stream's body through a filter.
func (s *site) behindRelay(filter func(ctx context.Context, body io.Reader) io.Reader) *relay {
	target, err := url.Parse(s.url)
	require.NoError(s.t, err)
	proxy := &httputil.ReverseProxy{
		Transport: proxytest.Transport{},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // An open router refuses a page of another origin.
		},
		ModifyResponse: func(r *http.Response) error {
			if isStream(r.Request) {
				r.Body = filteredBody{filter(r.Request.Context(), r.Body), r.Body}
			}
			return nil
		},
	}
	between := &relay{}
	between.Server = httptest.NewServer(between.guard(proxy))
	s.t.Cleanup(between.Close)
	s.url = between.URL
	return between
}

func (l *relay) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !isStream(r) {
			next.ServeHTTP(w, r)
			return
		}
		refusal := int(l.refusal.Load())
		if r.Method == http.MethodPost {
			l.posts.Add(1)
		} else {
			l.resumes.Add(1)
		}
		if refusal != 0 {
			http.Error(w, "refused by the relay", refusal)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func isStream(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/stream") }

type filteredBody struct {
	io.Reader
	io.Closer
}

func unchanged(_ context.Context, body io.Reader) io.Reader { return body }

// oneEvent ends a stream properly after its first event and the beginning of its second, if that has come with it.
func oneEvent(_ context.Context, body io.Reader) io.Reader {
	var seen strings.Builder
	buffer := make([]byte, 4096)
	for {
		n, err := body.Read(buffer)
		seen.Write(buffer[:n])
		first, rest, found := strings.Cut(seen.String(), "\n\n")
		if found {
			second, _, _ := strings.Cut(rest, "\n\n")
			return strings.NewReader(first + "\n\n" + second)
		}
		if err != nil {
			return strings.NewReader(first)
		}
	}
}

// silence is a reader that gives nothing until its context ends.
type silence struct{ ctx context.Context }

func (s silence) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

// oneEventThenSilence leaves the connection open, as a network does that has lost its way.
func oneEventThenSilence(ctx context.Context, body io.Reader) io.Reader {
	return io.MultiReader(oneEvent(ctx, body), silence{ctx})
}
