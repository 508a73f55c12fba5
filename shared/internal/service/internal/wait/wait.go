// Package wait holds the waits that the services share.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d or until ctx ends, and reports whether it waited the whole time.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Within gives a context that ends after the limit, or as soon as ctx or stop does.
func Within(ctx, stop context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	detach := context.AfterFunc(stop, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}
