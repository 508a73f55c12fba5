package serve

import (
	"container/list"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/service/bulk"
)

const (
	// A client that takes longer than readerPatience over one replyPiece is cut off.
	readerPatience = 15 * time.Second
	replyPiece     = 64 << 10
	// deadlineSlack is how old a deadline may be and still serve. A stream writes too often to set one each time.
	deadlineSlack = 500 * time.Millisecond
	// maxUnreadBytes bounds the large replies that wait for their clients.
	maxUnreadBytes = 64 << 20
)

// readerGuard cuts off the clients that do not read their replies, which would otherwise stay in memory for ever.
type readerGuard struct {
	next     http.Handler
	patience time.Duration
	maxBytes int

	mu    sync.Mutex
	bytes int
	// unread holds an *unreadReply for each large write under way. The one that has stood still longest is first.
	unread list.List
}

type unreadReply struct {
	control *http.ResponseController
	bytes   int
	// place is nil once the reply is finished or cut off.
	place *list.Element
}

func (g *readerGuard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	guarded := &guardedWriter{ResponseWriter: w, guard: g, control: control, pass: bulk.PassOf(r.Context())}
	g.next.ServeHTTP(guarded, r)
	guarded.renewDeadline() // The server has yet to send what is buffered.
}

func (g *readerGuard) allowTime(control *http.ResponseController) {
	_ = control.SetWriteDeadline(time.Now().Add(g.patience)) // It fails only on a connection that is closed.
}

// add counts a reply, and makes room for it by cutting off those that have stood still longest.
func (g *readerGuard) add(reply *unreadReply) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.bytes+reply.bytes > g.maxBytes && g.unread.Len() > 0 {
		slowest := g.unread.Front().Value.(*unreadReply)
		_ = slowest.control.SetWriteDeadline(time.Now())
		g.removeLocked(slowest)
	}
	g.bytes += reply.bytes
	reply.place = g.unread.PushBack(reply)
}

// advance gives a reply the time for its next piece, unless it has been cut off.
func (g *readerGuard) advance(reply *unreadReply) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if reply.place != nil {
		g.unread.MoveToBack(reply.place)
		g.allowTime(reply.control)
	}
}

func (g *readerGuard) remove(reply *unreadReply) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.removeLocked(reply)
}

func (g *readerGuard) removeLocked(reply *unreadReply) {
	if reply.place != nil {
		g.unread.Remove(reply.place)
		g.bytes -= reply.bytes
		reply.place = nil
	}
}

// guardedWriter sets a deadline for each write, and none for the whole reply, which may be long in coming.
type guardedWriter struct {
	http.ResponseWriter
	guard   *readerGuard
	control *http.ResponseController
	pass    *bulk.Pass
	// renewed is when a small write last set the deadline.
	renewed time.Time
}

func (w *guardedWriter) renewDeadline() {
	if time.Since(w.renewed) > deadlineSlack {
		w.renewed = time.Now()
		w.guard.allowTime(w.control)
	}
}

func (w *guardedWriter) Write(body []byte) (written int, err error) {
	w.pass.Leave() // The reply is made, and only waits for its reader.
	if len(body) <= replyPiece {
		w.renewDeadline()
		return w.ResponseWriter.Write(body)
	}
	reply := &unreadReply{control: w.control, bytes: len(body)}
	w.guard.add(reply)
	defer w.guard.remove(reply)
	for piece := range slices.Chunk(body, replyPiece) {
		w.guard.advance(reply)
		n, err := w.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Flush implements http.Flusher.
func (w *guardedWriter) Flush() {
	w.renewDeadline()
	_ = w.control.Flush() // The next write reports the failure.
}

// Unwrap lets http.ResponseController and the WebSocket library reach the connection.
func (w *guardedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
