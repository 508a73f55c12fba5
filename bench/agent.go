package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// agent is the Go agent. It answers at once, except at /hang, where it never answers, and at /gate, where it answers
// once gate is closed. At /history it counts the messages in the history. To a request for a stream it recites a
// speech.
type agent struct {
	address          string
	answered, atGate atomic.Int64
	gate             chan struct{}
	// speeches holds the *speech of each open stream, by its name.
	speeches sync.Map
}

var reply = []byte(`{"payload":{"answer":` +
	`"Your parcel left the depot this morning and should be with you by tomorrow noon."}}`)

func (b *bench) startAgent() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	b.agent = &agent{address: listener.Addr().String(), gate: make(chan struct{})}
	server := &http.Server{Handler: b.agent}
	go func() { _ = server.Serve(listener) }()
	b.cleanups = append(b.cleanups, func() { _ = server.Close() })
}

func (a *agent) url() string { return "http://" + a.address }

func (a *agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.Header.Get("Accept"), eventStream) {
		a.recite(w, r)
		return
	}
	if r.URL.Path == "/history" {
		body, _ := io.ReadAll(r.Body) // A broken request has no history.
		fmt.Fprintf(w, `{"payload":{"messages":%d}}`, gjson.GetBytes(body, "context.history.#").Int())
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	switch r.URL.Path {
	case "/hang":
		<-r.Context().Done()
	case "/health":
	case "/gate":
		a.atGate.Add(1)
		select {
		case <-a.gate:
			a.answer(w)
		case <-r.Context().Done():
		}
	default:
		a.answer(w)
	}
}

func (a *agent) answer(w http.ResponseWriter) {
	a.answered.Add(1)
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(reply)
}
