package host

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/xraytrace"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// tracedEmbedder gives a subsegment to embedding calls, which go through no SDK that would record one.
type tracedEmbedder struct {
	name string
	next embeddings.Embedder
}

func (t tracedEmbedder) Embed(ctx context.Context, cfg protocol.Embeddings, texts []string) ([][]float32, error) {
	_, end := xraytrace.Tracer{}.Call(ctx, t.name)
	vectors, err := t.next.Embed(ctx, cfg, texts)
	end(err)
	return vectors, err
}
