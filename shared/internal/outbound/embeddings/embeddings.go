// Package embeddings turns texts into vectors by calling an embedding service. It holds the Embedder port and
// the client for OpenAI-compatible endpoints. The client for Amazon Bedrock is in a package of its own.
package embeddings

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// MaxDimensions is the length of the longest vector that the router accepts.
const MaxDimensions = 8192

// Embedder turns texts into vectors, one for each text and in the same order. Its errors are logged, so
// they must hold neither a secret nor the texts.
type Embedder interface {
	Embed(ctx context.Context, cfg protocol.Embeddings, texts []string) ([][]float32, error)
}
