package spend

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzUsageFigures(f *testing.F) {
	for _, seed := range []string{
		`{"input_tokens":3,"output_tokens":5e2,"cost":0.25,"model":"m"}`,
		`{"cost":-1}`, `{"cost":1,"cost":null}`, `[1]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, field string) {
		reply, err := protocol.ParseEnvelope([]byte(`{"payload":1,"usage":` + field + `}`))
		if err != nil {
			return
		}
		usage, found := reply.Usage()
		if !found {
			require.Equal(t, reply, WithoutFigures(reply), "a field of another shape stays")
			return
		}
		for _, figure := range []float64{float64(usage.InputTokens), float64(usage.OutputTokens), usage.Cost} {
			require.True(t, figure >= 0 && figure <= 1<<53, "%v", figure)
		}
		_, found = WithoutFigures(reply).Usage()
		require.False(t, found)
		billed := protocol.Usage{InputTokens: 1, OutputTokens: 2, Cost: usage.Cost / 2}
		again, _ := reply.WithUsage(billed).Usage()
		require.Equal(t, billed, again)
	})
}
