package oidc

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// document answers every request with itself, without a network.
type document string

func (d document) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(d)))}, nil
}

func FuzzDiscoveryGivesOnlySecureEndpoints(f *testing.F) {
	const issuer = "https://id.test"
	f.Add(`{"issuer":"https://id.test","jwks_uri":"https://id.test/keys","token_endpoint":"http://localhost:1/t"}`)
	f.Add(`{"issuer":"https://id.test","authorization_endpoint":"http://localhost.id.test/a"}`)
	f.Add(`{"issuer":"https://other.test"}`)
	f.Fuzz(func(t *testing.T, served string) {
		client := Client{&http.Client{Transport: document(served)}}
		endpoints, err := client.Discover(t.Context(), issuer)
		if err != nil {
			require.Less(t, utf8.RuneCountInString(err.Error()), 2500)
			return
		}
		var named struct{ Issuer string }
		require.NoError(t, json.Unmarshal([]byte(served), &named))
		require.Equal(t, issuer, named.Issuer)
		for _, address := range []string{endpoints.Keys, endpoints.Token, endpoints.Authorization} {
			u, err := url.Parse(cmp.Or(address, issuer))
			require.NoError(t, err)
			isLocal := strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
			require.True(t, u.Scheme == "https" || u.Scheme == "http" && isLocal, address)
		}
	})
}
