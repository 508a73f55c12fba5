package chat

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// lineReader reads lines, and gives up waiting for one when its context ends.
type lineReader struct {
	source  *bufio.Reader
	scanner *bufio.Scanner
}

// next returns io.EOF at the end of the input. The reader must not be used after an error.
func (r *lineReader) next(ctx context.Context) (string, error) {
	type result struct {
		line string
		err  error
	}
	// A read from a terminal cannot be interrupted, so it is left behind.
	read := make(chan result, 1)
	go func() {
		line, err := r.scan()
		read <- result{line, err}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case got := <-read:
		return got.line, got.err
	}
}

func (r *lineReader) scan() (string, error) {
	if r.scanner == nil {
		first, err := r.source.Peek(1)
		if err != nil {
			return "", err
		}
		var text io.Reader = r.source
		// The decoder waits for three bytes, so it would hold back a first line such as "y".
		if mayStartByteOrderMark := first[0] >= 0xEF; mayStartByteOrderMark {
			text = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
		}
		r.scanner = bufio.NewScanner(text)
		r.scanner.Buffer(nil, protocol.MaxEnvelopeBytes)
	}
	switch {
	case r.scanner.Scan():
		return r.scanner.Text(), nil
	case errors.Is(r.scanner.Err(), bufio.ErrTooLong):
		return "", fmt.Errorf("a line is over the limit of %d MiB", protocol.MaxEnvelopeBytes>>20)
	case r.scanner.Err() != nil:
		return "", r.scanner.Err()
	default:
		return "", io.EOF
	}
}
