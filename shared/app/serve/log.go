package serve

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/lmittmann/tint"
)

// NewLogger writes JSON lines, or lines for a person at a terminal, which leave out empty fields.
func NewLogger(w io.Writer, readable bool) *slog.Logger {
	if !readable {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(tint.NewTextHandler(w, &tint.Options{
		TimeFormat: "15:04:05.000",
		NoColor:    true, // With colour on, escape sequences in a value would reach the terminal.
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Value.Equal(slog.StringValue("")) || attr.Value.Equal(slog.Float64Value(0)) {
				return slog.Attr{}
			}
			return attr
		},
	}))
}

// The first promptLines of each logWindow are written at once. Any more are buffered until the window ends.
const (
	logWindow   = 100 * time.Millisecond
	promptLines = 50
)

// BatchedWriter spares a busy router a system call for each log line. If it is killed, it loses up to a
// tenth of a second of its log.
type BatchedWriter struct {
	mu       sync.Mutex
	out      *bufio.Writer
	inWindow int
}

// NewBatchedWriter writes to w. Flush it before the process ends.
func NewBatchedWriter(w io.Writer) *BatchedWriter {
	return &BatchedWriter{out: bufio.NewWriterSize(w, 64<<10)}
}

func (b *BatchedWriter) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inWindow++
	if b.inWindow == 1 {
		time.AfterFunc(logWindow, b.Flush)
	}
	n, err := b.out.Write(line)
	// An error is written at once, since the process may be about to end. The level is near the start in both formats.
	if b.inWindow <= promptLines || bytes.Contains(line[:min(len(line), 64)], []byte("ERR")) {
		err = b.out.Flush()
	}
	return n, err
}

// Flush writes the buffered lines.
func (b *BatchedWriter) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inWindow = 0
	_ = b.out.Flush() // There is nowhere to report a log that fails.
}
