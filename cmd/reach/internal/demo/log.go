package demo

import (
	"io"
	"slices"
	"strings"
	"sync"
)

// Log holds back log lines during the tour, so that they do not bury its output. The zero value is ready to use.
type Log struct {
	mu   sync.Mutex
	held []string
	out  io.Writer
}

// Write takes one line.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.out != nil {
		return l.out.Write(line)
	}
	l.held = append(l.held, string(line))
	return len(line), nil
}

// Release sends every later line to out, and gives those that were held.
func (l *Log) Release(out io.Writer) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := strings.Join(l.held, "")
	l.held, l.out = nil, out
	return held
}

// last gives the newest line that holds text.
func (l *Log) last(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range slices.Backward(l.held) {
		if strings.Contains(line, text) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
