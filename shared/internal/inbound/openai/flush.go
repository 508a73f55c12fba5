package openai

import "net/http"

// batchingWriter lets events that are ready at the same moment go out in one write.
type batchingWriter struct {
	http.ResponseWriter
	// batching says that flushes are put off.
	batching bool
}

// FlushError is what an http.ResponseController calls to flush.
func (w *batchingWriter) FlushError() error {
	if w.batching {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// batch flushes once, after all that write has written. Write must not wait for anything. Batches may nest.
func (w *batchingWriter) batch(write func()) {
	outer := w.batching
	w.batching = true
	write()
	w.batching = outer
	_ = w.FlushError() // A host that buffers cannot flush. Any other failure shows in the next write.
}
