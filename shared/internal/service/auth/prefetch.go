package auth

import (
	"encoding/base32"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// A secret ends with its holder's name, so that a new instance can read the credential and the identity at once. The
// name only says what to read ahead. Whom a secret speaks for is always taken from its stored credential.
const (
	// randomLength is how many characters of a secret are random. The name follows them.
	randomLength = 26
	// maxHintBytes keeps secrets short. A longer name is left out.
	maxHintBytes = 40
)

// hintEncoding has the alphabet of the random part.
var hintEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func nameHint(name string) string {
	if len(name) > maxHintBytes {
		return ""
	}
	return hintEncoding.EncodeToString([]byte(name))
}

// hintedName is empty for a secret that has no name at its end, such as one from an earlier release.
func hintedName(secret string) string {
	text := strings.TrimPrefix(strings.TrimPrefix(secret, keyPrefix), tokenPrefix)
	name, err := hintEncoding.DecodeString(text[min(randomLength, len(text)):])
	if err != nil || len(name) > maxHintBytes {
		return ""
	}
	return string(name)
}

// FirstReads are the records that a new instance gets in order to check a secret and to sign a call.
func FirstReads(secret string) []store.Key {
	keys := []store.Key{seedKey}
	if !Issued(secret) {
		return keys
	}
	keys = append(keys, credentialKey(Digest(secret)))
	if name := hintedName(secret); name != "" {
		keys = append(keys, IdentityKey(name))
	}
	return keys
}
