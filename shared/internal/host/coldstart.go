package host

import (
	"crypto/x509"
	"encoding/json"
	"runtime"
	"runtime/debug"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
)

// firstGCPercent moves the first garbage collection from a heap of 4 MB to one of 16 MB.
const firstGCPercent = 400

// postponeFirstGC keeps the first collection out of the first request, which takes the heap just past 4 MB. After
// that collection, Go's usual rule holds again.
func postponeFirstGC() {
	usual := debug.SetGCPercent(firstGCPercent)
	// Nothing refers to this object, so its cleanup runs after the first collection.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// warmUp does work that the first event would otherwise do, while the instance waits for that event and for its first
// reads. Nothing depends on it.
func warmUp[Event, Answer any](s Settings) {
	// encoding/json studies a type when it first meets it, even behind a nil pointer.
	for _, nothing := range []any{(*Event)(nil), (*auth.Identity)(nil), (*task.Task)(nil), (*Answer)(nil)} {
		_, _ = json.Marshal(nothing)
	}
	if s.AWS.BaseEndpoint == nil {
		_, _ = x509.SystemCertPool() // The first call to AWS needs the root certificates.
	}
}
