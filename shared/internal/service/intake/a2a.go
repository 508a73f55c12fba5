package intake

import "context"

type a2aClientKey struct{}

// FromA2AClient marks the requests that are sent with ctx as an A2A client's. Only those may carry an a2amodel.Request,
// since a server gets its parts and task ids as they are, and no rule or schema sees them.
func FromA2AClient(ctx context.Context) context.Context {
	return context.WithValue(ctx, a2aClientKey{}, true)
}

func isFromA2AClient(ctx context.Context) bool { return ctx.Value(a2aClientKey{}) != nil }
