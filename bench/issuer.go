package main

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const audience = "agent-reach"

// issuer is as much of an OpenID Connect issuer as a router needs to check its tokens.
type issuer struct {
	url    string
	signer jose.Signer
}

func (b *bench) startIssuer() issuer {
	key := jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 2048)), KeyID: "bench", Algorithm: string(jose.RS256)}
	routes := http.NewServeMux()
	web := httptest.NewServer(routes)
	b.cleanups = append(b.cleanups, web.Close)
	publish := func(path string, document any) {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(document) // The router refuses every token if this fails.
		})
	}
	publish("/.well-known/openid-configuration", map[string]string{
		"issuer": web.URL, "jwks_uri": web.URL + "/keys",
		"authorization_endpoint": web.URL + "/authorize", "token_endpoint": web.URL + "/token",
	})
	publish("/keys", jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	return issuer{url: web.URL, signer: must(jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil))}
}

func (i issuer) config() string {
	const format = "auth:\n  issuers:\n  - {name: corp, issuer: %q, audience: %s, default_role: client}\n"
	return fmt.Sprintf(format, i.url, audience)
}

// tokens signs in so many users.
func (i issuer) tokens(users int) []string {
	type claims struct {
		jwt.Claims
		Email  string   `json:"email"`
		Groups []string `json:"groups"`
	}
	now := time.Now()
	tokens := make([]string, users)
	for user := range tokens {
		tokens[user] = must(jwt.Signed(i.signer).Claims(claims{
			Claims: jwt.Claims{
				Issuer: i.url, Subject: word(24), Audience: jwt.Audience{audience}, ID: word(24),
				IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(time.Hour)),
			},
			Email:  word(8) + "@example.com",
			Groups: []string{"staff", fmt.Sprint("team_", user%20), fmt.Sprint("office_", user%7)},
		}).Serialize())
	}
	return tokens
}
