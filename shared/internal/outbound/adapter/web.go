package adapter

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxUnreadBytes bounds a body that is read only for an error message, or to reuse the connection.
const maxUnreadBytes = 64 << 10

// web makes the HTTP exchanges of every format that has a URL.
type web struct {
	policy netguard.Policy
	// fresh never reuses a connection. When a pooled one turns out to be dead, nobody can tell
	// whether the agent acted, which would fail the task of one that is not idempotent.
	pooled, fresh *http.Client
}

func newWeb(policy netguard.Policy) *web {
	w := &web{policy: policy, pooled: policy.Client(), fresh: policy.Client()}
	w.fresh.Transport.(*http.Transport).DisableKeepAlives = true
	return w
}

func (w *web) check(endpoint string) error { return w.policy.CheckURL(endpoint) }

type request struct {
	method, url string
	body        []byte
	a2aVersion  string
	// statusOnly says that the body of the answer does not matter.
	statusOnly bool
}

// answer is an HTTP response, read within the limit.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func (w *web) send(ctx context.Context, call delivery.Call, r request) (answer, error) {
	header, err := callHeader(call, r)
	if err != nil {
		return answer{}, err
	}
	client := w.pooled
	if call.Purpose == delivery.Work && call.Agent.Idempotent != nil && !*call.Agent.Idempotent {
		client = w.fresh
	}
	return exchange(ctx, r.statusOnly, func(ctx context.Context) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
		if err != nil {
			return nil, err
		}
		req.Header, req.Host = header, header.Get("Host")
		req.GetBody = nil // without it the transport cannot send a body twice
		return client.Do(req)
	})
}

// post sends body and requires a 2xx answer.
func (w *web) post(ctx context.Context, call delivery.Call, url string, body []byte) (answer, error) {
	got, err := w.send(ctx, call, request{method: http.MethodPost, url: url, body: body, statusOnly: call.Purpose != delivery.Work})
	if err != nil {
		return got, err
	}
	return got, got.refusal()
}

// look probes an agent that must not be made to work, by a GET of each URL until one exists.
func (w *web) look(ctx context.Context, call delivery.Call, urls ...string) error {
	var got answer
	var err error
	for _, url := range urls {
		got, err = w.send(ctx, call, request{method: http.MethodGet, url: url, statusOnly: true})
		if err != nil || got.status == http.StatusNotImplemented {
			return err
		}
		if got.status != http.StatusNotFound {
			return got.alive()
		}
	}
	// Express answers 404 to a GET of a route that takes only POST, but owns up to OPTIONS.
	options, err := w.send(ctx, call, request{method: http.MethodOptions, url: urls[len(urls)-1], statusOnly: true})
	if err == nil && options.status/100 == 2 {
		return nil
	}
	return got.alive()
}

// exchange runs one HTTP request, watching whether it got as far as a connection, and reads its answer.
func exchange(ctx context.Context, statusOnly bool, do func(context.Context) (*http.Response, error)) (answer, error) {
	var connected atomic.Bool
	resp, err := do(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if err != nil {
		return answer{}, transportFailure(ctx, err, connected.Load())
	}
	defer resp.Body.Close()

	got := answer{status: resp.StatusCode, header: resp.Header}
	if statusOnly || got.status/100 != 2 {
		got.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxUnreadBytes)) // the status stands, whatever follows it
		return got, nil
	}
	if resp.ContentLength <= protocol.MaxEnvelopeBytes {
		// The transport has already undone gzip, so this bounds the inflated size.
		got.body, err = io.ReadAll(io.LimitReader(resp.Body, protocol.MaxEnvelopeBytes+1))
	}
	switch {
	case max(resp.ContentLength, int64(len(got.body))) > protocol.MaxEnvelopeBytes:
		return answer{}, replyTooLarge()
	case err != nil:
		return answer{}, transportFailure(ctx, err, true)
	}
	got.body = bytes.TrimPrefix(got.body, []byte("\uFEFF"))
	return got, nil
}
