// Package queue is the port to at-least-once message queues.
package queue

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"
)

// Name is one of the router's queues.
type Name string

// The queues. Each has a dead-letter queue.
const (
	Requests Name = "requests"
	Priority Name = "priority"
	Events   Name = "events"
)

// Names lists the queues, without their dead-letter queues.
var Names = []Name{Requests, Priority, Events}

// Dead names the queue that takes n's messages after MaxReceives.
func (n Name) Dead() Name { return n + "-dead" }

const (
	// MaxReceives is how often a message is handed out before it is dead-lettered.
	MaxReceives = 5
	// maxBodyBytes is SQS's limit on the size of a message.
	maxBodyBytes = 1 << 20
	// MaxDelay is SQS's limit. A longer delay is cut to it.
	MaxDelay = 15 * time.Minute
)

// Message is what a producer sends.
type Message struct {
	// Body is UTF-8 text, up to 1 MiB.
	Body []byte
	// Delay may be rounded up to whole seconds.
	Delay time.Duration
	// TraceHeader is an X-Amzn-Trace-Id value, or empty.
	TraceHeader string
	// Lazy lets Send return before the message is on disk. Use it for a message that the sweep would send again.
	Lazy bool
}

// CappedDelay returns how long the message is held back: its Delay, limited to between zero and MaxDelay.
func (m Message) CappedDelay() time.Duration { return min(max(m.Delay, 0), MaxDelay) }

// CheckBody refuses a body that is empty, too large or not text. Every queue calls it.
func CheckBody(body []byte) error {
	if len(body) == 0 || len(body) > maxBodyBytes {
		return fmt.Errorf("a message holds 1 to %d bytes, not %d", maxBodyBytes, len(body))
	}
	if !utf8.Valid(body) {
		return errors.New("a message must be UTF-8 text")
	}
	return nil
}

// Received is a message that has been delivered to a consumer.
type Received struct {
	Queue Name
	// ID stays the same when the message is delivered again.
	ID          string
	Receipt     string
	Body        []byte
	TraceHeader string
	// Receives counts deliveries, this one included.
	Receives int
	// SenderID is SQS's SenderId: an IAM user id, or "<role id>:<session>".
	SenderID string
}

// Queue is a set of named queues.
type Queue interface {
	Send(ctx context.Context, to Name, message Message) error
	// Receive hands out up to limit messages and hides them for the visibility time. It waits up
	// to wait for the first, and may return fewer than there are.
	Receive(ctx context.Context, from Name, limit int, visibility, wait time.Duration) ([]Received, error)
	// Delete removes a received message for good.
	Delete(ctx context.Context, message Received) error
	// Release hands a received message out again after delay.
	Release(ctx context.Context, message Received, delay time.Duration) error
}
