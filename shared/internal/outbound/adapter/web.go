package adapter

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxUnreadBytes bounds a body that is read only for an error message, or to reuse the connection.
const maxUnreadBytes = 64 << 10

const defaultLinger = 250 * time.Millisecond

// httpSender makes the HTTP exchanges of every format whose endpoint is a URL.
type httpSender struct {
	policy netguard.Policy
	// fresh never reuses a connection, and is for agents that are not idempotent. When a pooled connection
	// turns out to be dead, nobody can tell whether the agent acted, and such an agent's task would fail.
	pooled, fresh *http.Transport
	// linger is how long a stream that has given its result may take to end.
	linger time.Duration
}

func newHTTPSender(policy netguard.Policy) *httpSender {
	s := &httpSender{policy: policy, pooled: policy.Transport(), fresh: policy.Transport(), linger: defaultLinger}
	s.fresh.DisableKeepAlives = true
	return s
}

func (s *httpSender) check(endpoint string) error { return s.policy.CheckURL(endpoint) }

type request struct {
	method, url string
	body        []byte
	a2aVersion  string
	// statusOnly is true if only the status of the response matters.
	statusOnly bool
	// echoed is true if the response may repeat the body, and so may pass the size limit by that much.
	echoed bool
}

// response is an HTTP response whose body has been read, up to the size limit.
type response struct {
	status int
	header http.Header
	body   []byte
}

func (s *httpSender) send(ctx context.Context, call delivery.Call, r request) (response, error) {
	header, err := callHeader(call, r)
	if err != nil {
		return response{}, err
	}
	resp, err := sendWatched(ctx, s.roundTripOf(call, r, header))
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	if call.Purpose == delivery.Probe && (isEventStream(resp.Header) || isJSONLines(resp.Header)) {
		return response{status: resp.StatusCode, header: resp.Header}, nil // The stream may never end.
	}
	decodeCharset(resp)
	if r.echoed {
		return readResponseUpTo(ctx, resp, r.statusOnly, protocol.MaxEnvelopeBytes+int64(len(r.body)))
	}
	return readResponse(ctx, resp, r.statusOnly)
}

func (s *httpSender) roundTripOf(call delivery.Call, r request, header http.Header) roundTrip {
	transport := s.pooled
	once := call.Purpose == delivery.Work && call.Agent.Idempotent != nil && !*call.Agent.Idempotent
	if once {
		transport = s.fresh
	}
	return func(ctx context.Context) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
		if err != nil {
			return nil, err
		}
		req.Header, req.Host = header, header.Get("Host")
		req.GetBody = nil // without it the transport cannot send a body twice
		if !once {
			reportIfNotTaken(req)
		}
		return transport.RoundTrip(req) // unlike a client, it follows no redirect
	}
}

// post sends body and requires a 2xx answer, of which only the status matters.
func (s *httpSender) post(ctx context.Context, call delivery.Call, url string, body []byte) (response, error) {
	got, err := s.send(ctx, call, request{method: http.MethodPost, url: url, body: body, statusOnly: true})
	if err != nil {
		return got, err
	}
	return got, got.refusal()
}

// probeByGet probes an agent without giving it work. It tries a GET of each URL until one exists.
func (s *httpSender) probeByGet(ctx context.Context, call delivery.Call, urls ...string) error {
	var got response
	var err error
	for _, url := range urls {
		got, err = s.send(ctx, call, request{method: http.MethodGet, url: url, statusOnly: true})
		if err != nil || got.status == http.StatusNotImplemented {
			return err
		}
		if got.status != http.StatusNotFound {
			return got.probeError()
		}
	}
	// Express answers 404 to a GET of a route that takes only POST, but answers OPTIONS for that route.
	options, err := s.send(ctx, call, request{method: http.MethodOptions, url: urls[len(urls)-1], statusOnly: true})
	if err == nil && options.status/100 == 2 {
		return nil
	}
	return got.probeError()
}

// exchange runs one HTTP request and reads its response.
func exchange(ctx context.Context, statusOnly bool, do roundTrip) (response, error) {
	resp, err := sendWatched(ctx, do)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	return readResponse(ctx, resp, statusOnly)
}

func readResponse(ctx context.Context, resp *http.Response, statusOnly bool) (response, error) {
	return readResponseUpTo(ctx, resp, statusOnly, protocol.MaxEnvelopeBytes)
}

func readResponseUpTo(ctx context.Context, resp *http.Response, statusOnly bool, limit int64) (response, error) {
	var err error
	got := response{status: resp.StatusCode, header: resp.Header}
	if statusOnly || got.status/100 != 2 {
		got.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxUnreadBytes)) // a broken body does not change the status
		return got, nil
	}
	if resp.ContentLength <= limit {
		// Gzip and the charset have been undone, so this bounds the size in memory.
		got.body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1))
	}
	switch {
	case max(resp.ContentLength, int64(len(got.body))) > limit:
		return response{}, replyTooLarge()
	case err != nil:
		return response{}, transportFailure(ctx, err, true)
	}
	got.body = bytes.TrimPrefix(got.body, []byte(byteOrderMark))
	return got, nil
}
