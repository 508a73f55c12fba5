package jsonsyntax

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSyntaxAgreesWithTheDecoder(f *testing.F) {
	for _, seed := range []string{`{"a":[[1],"]\"[["]}`, `[NaN]`, `{"a":`, `"\\"`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		require.Equal(t, json.Valid(data), Fault(data) == "")
		if !json.Valid(data) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		depth, deepest := 0, 0
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('{'), json.Delim('['):
				depth++
			case json.Delim('}'), json.Delim(']'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		require.False(t, DeeperThan(data, deepest))
		require.True(t, deepest == 0 || DeeperThan(data, deepest-1))
	})
}
