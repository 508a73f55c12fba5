package openid

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

var (
	issuersKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	encode     = base64.RawURLEncoding.EncodeToString
	keySet     = `{"keys":[{"kty":"OKP","crv":"Ed25519","x":"` + encode(issuersKey[ed25519.SeedSize:]) + `"}]}`
)

func signed(claims string) string {
	text := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(claims))
	return text + "." + encode(ed25519.Sign(issuersKey, []byte(text)))
}

func FuzzATokenHoldsOnlyAsItsClaimsSay(f *testing.F) {
	f.Add(`{"sub":"ann","exp":2000000000,"nbf":1,"aud":"reach","groups":["hr"]}`)
	f.Add(`{"sub":"ann","exp":1.9e9,"groups":"hr","token_use":"access","client_id":"c"}`)
	f.Add(`{"sub":"ann","exp":1,"EXP":2000000000}`)
	f.Add(`{"sub":"ann","exp":2000000000,"nbf":1e19}`)
	f.Add(`{"sub":"ann","exp":1800000000000}`)
	now := time.Unix(1_800_000_000, 0)
	f.Fuzz(func(t *testing.T, written string) {
		unsigned := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(written)) + ".AA"
		token, err := Parse(unsigned)
		if err != nil || token.Check(now) != nil {
			return
		}
		require.True(t, json.Valid([]byte(written)))
		claims := gjson.Parse(written)
		require.Greater(t, claims.Get("exp").Num, float64(now.Unix()))
		require.Less(t, claims.Get("nbf").Num, float64(now.Add(clockSkew).Unix()+1))
		require.NotEmpty(t, claims.Get("sub").Str)
		require.NotContains(t, token.Groups("groups"), "")
		_, err = json.Marshal(token.Expiry())
		require.NoError(t, err, "a session gives the expiry")
	})
}

func FuzzOnlyWhatTheIssuerSignedIsBelieved(f *testing.F) {
	const claims = `{"sub":"ann"}`
	f.Add(signed(claims), keySet)
	f.Add(encode([]byte(`{"alg":"none"}`))+"."+encode([]byte(claims))+".", `{"keys":[{"kty":"oct","k":"AA"}]}`)
	f.Add(encode([]byte(`{"alg":"RS256"}`))+".e30.AA", `{"keys":[null,{"kty":"RSA","n":"AQ","e":"AQAB"}]}`)
	trusted, err := ParseKeys([]byte(keySet))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, raw, otherKeySet string) {
		others, _ := ParseKeys([]byte(otherKeySet))
		for _, key := range others {
			require.True(t, key.IsPublic())
		}
		token, err := Parse(raw)
		if err != nil {
			return
		}
		if token.SignedBy(trusted) {
			require.JSONEq(t, claims, token.claims.Raw)
			require.True(t, token.SignedBy(append(others, trusted...)), "a bad key hides no good one")
		} else {
			require.NotEqual(t, signed(claims), raw)
		}
	})
}
