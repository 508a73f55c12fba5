// Package proxytest makes the reverse proxies that tests put in front of a server.
package proxytest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// New returns a proxy to target that uses Transport.
func New(target *url.URL) *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = Transport{}
	return proxy
}

// Transport reads a request whole before it passes it on, as a gateway does. Go's server closes a request's body when
// the response begins, and a proxy that is still reading the body then cuts the response off.
type Transport struct{}

// RoundTrip implements http.RoundTripper.
func (Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body == nil {
		return http.DefaultTransport.RoundTrip(r)
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	buffered := r.Clone(r.Context())
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return http.DefaultTransport.RoundTrip(buffered)
}
