// Package openid reads the tokens of OpenID Connect issuers, and decides whether they hold.
package openid

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/tidwall/gjson"
)

const (
	// maxTokenBytes has room for a few hundred groups.
	maxTokenBytes = 16 << 10
	// clockSkew is how far an issuer's clock may be ahead of the router's.
	clockSkew = 30 * time.Second
	// lastSecond ends the year 9999. JSON cannot write a later time, and a far later one overflows.
	lastSecond = 253_402_300_799
)

// algorithms are those with a public key. With HMAC, anyone who had read an issuer's keys could sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// IsJWT reports whether a secret has the form of a JWT, valid or not.
func IsJWT(secret string) bool {
	if strings.Count(secret, ".") != 2 {
		return false
	}
	encoded, _, _ := strings.Cut(secret, ".")
	header, err := base64.RawURLEncoding.DecodeString(encoded)
	return err == nil && gjson.GetBytes(header, "alg").Exists()
}

// Token is a JWT that has been read. Nothing that it says may be believed until SignedBy has said yes.
type Token struct {
	signed   *jose.JSONWebSignature
	standard jwt.Claims
	claims   gjson.Result
}

// Parse reads a token. Like every error in this package, its errors never quote the token.
func Parse(raw string) (Token, error) {
	if len(raw) > maxTokenBytes {
		return Token{}, fmt.Errorf("it is over the limit of %d bytes", maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(raw, algorithms)
	if other, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return Token{}, fmt.Errorf("its algorithm is %.20q, which is no signature by a public key", other.Got)
	}
	if err != nil {
		return Token{}, errors.New("it is not a signed JWT")
	}
	payload := signed.UnsafePayloadWithoutVerification()
	token := Token{signed: signed, claims: gjson.ParseBytes(payload)}
	if josejson.Unmarshal(payload, &token.standard) != nil {
		return Token{}, errors.New("its claims are malformed")
	}
	if max(token.claims.Get("exp").Num, token.claims.Get("nbf").Num) > lastSecond {
		return Token{}, errors.New("its exp or nbf is past the year 9999; they count seconds, not milliseconds")
	}
	return token, nil
}

// Issuer is the URL of the issuer that the token names.
func (t Token) Issuer() string { return t.standard.Issuer }

// Subject is the issuer's id for the person.
func (t Token) Subject() string { return t.standard.Subject }

// Expiry is when the token ends.
func (t Token) Expiry() time.Time { return t.standard.Expiry.Time().UTC() }

// Audiences lists those for whom the token was made. Amazon Cognito's access tokens name a client instead.
func (t Token) Audiences() []string {
	if len(t.standard.Audience) == 0 && t.claims.Get("token_use").Str == "access" {
		return texts(t.claims.Get("client_id"))
	}
	return t.standard.Audience
}

// Check refuses a token that is no credential, names nobody, or is not valid at the given time.
func (t Token) Check(now time.Time) error {
	starts := t.standard.NotBefore.Time().UTC()
	switch {
	case t.claims.Get("events").IsObject():
		return errors.New("it tells of an event, such as a logout, and is no credential")
	case t.Subject() == "":
		return errors.New("it has no subject (sub)")
	case t.standard.Expiry == nil:
		return errors.New("it has no expiry (exp)")
	case !now.Before(t.Expiry()):
		return fmt.Errorf("it expired at %s", t.Expiry().Format(time.RFC3339))
	case starts.After(now.Add(clockSkew)):
		return fmt.Errorf("it is not valid before %s", starts.Format(time.RFC3339))
	}
	return nil
}

// SignedBy reports whether one of the keys has signed the token.
func (t Token) SignedBy(keys Keys) bool {
	header := t.signed.Signatures[0].Header
	return slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool {
		otherKey := header.KeyID != "" && key.KeyID != header.KeyID
		otherAlgorithm := key.Algorithm != "" && key.Algorithm != header.Algorithm
		if otherKey || otherAlgorithm {
			return false
		}
		_, err := t.signed.Verify(key)
		return err == nil
	})
}

// Groups reads a claim that is a list of texts, or one text. The name may be a path, such as realm_access.roles.
func (t Token) Groups(claim string) []string { return texts(lookUp(t.claims, claim)) }

// lookUp follows a path whose names may hold dots themselves, as https://example.com/groups does.
// A member with the whole path as its name wins.
func lookUp(object gjson.Result, path string) gjson.Result {
	members := object.Map()
	if value, found := members[path]; found {
		return value
	}
	for i, letter := range path {
		if letter != '.' {
			continue
		}
		if value := lookUp(members[path[:i]], path[i+1:]); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

func texts(value gjson.Result) (found []string) {
	for _, item := range value.Array() {
		if item.Str != "" {
			found = append(found, item.Str)
		}
	}
	return found
}
