package serve

import (
	"context"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/awscall"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings/bedrock"
	"github.com/agent-reach/agent-reach/shared/internal/queue/sqsqueue"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// allowAWSAgents lets the router call the listed functions and queues. With none, it reads no AWS settings.
func allowAWSAgents(ctx context.Context, o *adapter.Options, arns []string) error {
	if len(arns) == 0 {
		return nil
	}
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return fmt.Errorf("read the AWS settings for REACH_ALLOWED_ARNS: %w", err)
	}
	o.AllowedARNs, o.Lambda, o.Queues = arns, awscall.NewLambda(settings), sqsqueue.New(settings, nil)
	return nil
}

// lazyBedrock reads this machine's AWS settings only when it is first asked to embed a text.
type lazyBedrock func() (embeddings.Embedder, error)

func newLazyBedrock() lazyBedrock {
	return sync.OnceValues(func() (embeddings.Embedder, error) {
		settings, err := config.LoadDefaultConfig(context.Background())
		return bedrock.New(settings), err
	})
}

func (load lazyBedrock) Embed(ctx context.Context, cfg protocol.Embeddings, texts []string) ([][]float32, error) {
	embedder, err := load()
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings for Bedrock: %w", err)
	}
	return embedder.Embed(ctx, cfg, texts)
}
