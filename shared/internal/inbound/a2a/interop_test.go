//go:build interop

package a2a_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

func TestInteropWithTheJavaScriptClient(t *testing.T) {
	r, _ := start(t, serve.Options{})
	key := r.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) {
		for _, path := range []string{"/a2a", "/a2a/shop"} {
			ctx, cancel := context.WithTimeout(t.Context(), inboundtest.Patience)
			args := []string{"testdata/interop/client.js", r.URL + path, key, string(d.version), string(d.binding)}
			output, err := exec.CommandContext(ctx, "node", args...).CombinedOutput()
			cancel()
			require.NoError(t, err, "%s", output)
		}
	})
}
