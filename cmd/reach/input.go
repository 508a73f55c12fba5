package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stdinPath is the file name that stands for standard input.
const stdinPath = "-"

// inputName returns the file's name for use in messages.
func inputName(path string) string {
	if path == stdinPath {
		return "standard input"
	}
	return path
}

// readInput returns a file as UTF-8 without a byte order mark. It refuses one that is empty, over
// limit bytes, or neither UTF-8 nor UTF-16 with a byte order mark.
func readInput(path string, stdin io.Reader, limit int) ([]byte, error) {
	source := stdin
	if path != stdinPath {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", inputName(path), err)
	case len(text) > limit:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", inputName(path), limit>>20)
	case !utf8.Valid(text) || bytes.ContainsRune(text, 0):
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", inputName(path))
	case len(bytes.TrimSpace(text)) == 0:
		return nil, fmt.Errorf("%s is empty", inputName(path))
	}
	return text, nil
}
