//go:build aws

package stack

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

const toWriter = `{"receiver":"writer","payload":{"question":"Tell me a story"}}`

// registerWriter registers an agent that streams each piece that it is given, and finishes when they are closed.
func (s *stack) registerWriter() chan<- string {
	pieces := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		if gjson.GetBytes(request, "intent").Str != "ping" {
			writeAnswer(w, r, pieces)
		}
	}))
	s.t.Cleanup(server.Close)
	s.must(adminKey, "POST /register", `{"id":"writer","capabilities":["writing"],"endpoint":"`+server.URL+`"}`)
	return pieces
}

func writeAnswer(w http.ResponseWriter, r *http.Request, pieces <-chan string) {
	w.Header().Set("Content-Type", "text/event-stream")
	var answer string
	for {
		select {
		case piece, more := <-pieces:
			if !more {
				fmt.Fprintf(w, "event: result\ndata: {\"payload\":{\"answer\":%s}}\n\n", jsontext.Raw(answer))
				return
			}
			answer += piece
			fmt.Fprintf(w, "event: delta\ndata: {\"text\":%s}\n\n", jsontext.Raw(piece))
			_ = http.NewResponseController(w).Flush()
		case <-r.Context().Done():
			return
		}
	}
}

// reader reads a stream's events, and keeps what a client would.
type reader struct {
	t    testing.TB
	next func() (sse.Event, error, bool)

	taskID, lastID, text string
	result               gjson.Result
}

func newReader(t testing.TB, body io.Reader) *reader {
	next, stop := iter.Pull2(sse.Read(body, &sse.ReadConfig{MaxEventSize: 2 << 20}))
	t.Cleanup(stop)
	return &reader{t: t, next: next}
}

func (g *gateway) stream(line, body string, headers ...string) *reader {
	t := g.stack.t
	t.Helper()
	response := g.send(line, body, headers...)
	t.Cleanup(func() { _ = response.Body.Close() })
	require.Equal(t, http.StatusOK, response.StatusCode)
	require.Contains(t, response.Header.Get("Content-Type"), "text/event-stream")
	return newReader(t, response.Body)
}

// step takes one event, and reports false at the stream's end.
func (r *reader) step() bool {
	event, err, more := r.next()
	require.NoError(r.t, err)
	if !more {
		return false
	}
	r.lastID = event.LastEventID
	data := gjson.Parse(event.Data)
	switch event.Type {
	case "task":
		r.taskID = data.Get("task_id").Str
	case "delta":
		r.text += data.Get("text").Str
	case "reset":
		r.t.Errorf("the text was reset: %s", data.Raw)
	case "result":
		r.result = data
	}
	return true
}

func (r *reader) untilText(want string) {
	r.t.Helper()
	for len(r.text) < len(want) {
		require.True(r.t, r.step(), "the stream ended after %q with %s", r.text, r.result.Raw)
	}
	require.Equal(r.t, want, r.text)
}

func (r *reader) untilEnd() *reader {
	for r.step() {
		continue
	}
	return r
}

func TestAStreamBeginsBeforeItsAgentEndsAndResumesOnAnotherInstance(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	pieces := s.registerWriter()
	pieces <- "Once "
	first := s.startBehindGateway("stream").stream("POST /stream", toWriter)
	first.untilText("Once ")

	pieces <- "upon\r\n"
	other, follow := s.startBehindGateway("stream"), "GET /tasks/"+first.taskID+"/stream"
	second := other.stream(follow, "", "Last-Event-ID", first.lastID)
	second.untilText("upon\r\n")
	pieces <- "a 時間"
	second.untilText("upon\r\na 時間")

	pieces <- "."
	close(pieces)
	assert.Equal(t, "upon\r\na 時間.", second.untilEnd().text)
	assert.Equal(t, "Once upon\r\na 時間.", first.untilEnd().text)
	assert.Equal(t, first.text, second.result.Get("payload.answer").Str)

	exhausted := other.send(follow, "", "Last-Event-ID", second.lastID)
	defer exhausted.Body.Close()
	assert.Equal(t, http.StatusNoContent, exhausted.StatusCode)
	assert.Equal(t, "TASK_NOT_FOUND", s.call(s.clientKey(), follow, "").Get("payload.error_code").Str)
}

func TestACallOutlivesAnUploadThatTheRuntimeAPIBreaksOff(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	pieces := s.registerWriter()
	pieces <- "Once "
	instance := s.startBehindGateway("stream").instance
	_, event := s.request(adminKey, "POST /stream", toWriter)
	upload, err := instance.Invoke(event)
	require.NoError(t, err)
	gone := newReader(t, bodyOf(t, upload))
	gone.untilText("Once ")
	require.NoError(t, upload.Close())

	// The pieces that another instance gets show that the call goes on, well after the upload has failed.
	follower := s.startBehindGateway("stream").stream("GET /tasks/"+gone.taskID+"/stream", "")
	story := []string{"Once ", "upon ", "a ", "time"}
	for i := 1; i < len(story); i++ {
		pieces <- story[i]
		follower.untilText(strings.Join(story[:i+1], ""))
	}
	close(pieces)
	<-instance.Exited() // The runtime library ends the process after such an invocation.
	task := s.must(adminKey, "GET /tasks/"+gone.taskID, "")
	assert.Equal(t, "Once upon a time", task.Get("result.payload.answer").Str)
}

func TestWithoutStreamingAStreamComesInPartsAndTheQueueCallsTheAgent(t *testing.T) {
	t.Parallel()
	s := deploy(t, map[string]string{"Streaming": "false", "SyncBudget": "2"})
	pieces := s.registerWriter()
	g := s.startBehindGateway("stream")
	part := g.stream("POST /stream", toWriter).untilEnd()
	require.NotEmpty(t, part.taskID)

	s.function("dispatch")
	dispatched := make(chan []string)
	jobs := s.receive(queue.Requests)
	require.NotEmpty(t, jobs)
	go func() { dispatched <- s.deliver("dispatch", jobs) }()

	follow, text := "GET /tasks/"+part.taskID+"/stream", ""
	resume := func() {
		part = g.stream(follow, "", "Last-Event-ID", part.lastID).untilEnd()
		text += part.text
	}
	pieces <- "Once "
	for text == "" {
		resume()
	}
	assert.False(t, part.result.Exists())
	pieces <- "upon a time"
	close(pieces)
	assert.Empty(t, <-dispatched)
	resume()
	assert.Equal(t, "Once upon a time", text)
	assert.Equal(t, text, part.result.Get("payload.answer").Str)
}

func TestPiecesThatComeAsEventsReachAReaderWhicheverFunctionTakesThem(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.sample("register-websocket")
	s.sample("socket")
	r := s.startBehindGateway("stream").stream("POST /stream", `{"receiver":"listener","payload":"hello"}`)
	require.True(t, r.step())
	s.workUntil(func() bool { return strings.Contains(s.frames.String(), r.taskID) })
	piece := func(seq int, text string) string {
		const format = `{"sender":"listener","msg_type":"event","task_id":%q,"delta":{"seq":%d,"text":%q}}`
		return fmt.Sprintf(format, r.taskID, seq, text)
	}
	sendFrame := func(envelope string) {
		frame := `{"type":"envelope","envelope":` + envelope + `}`
		s.function("socket").invoke(socketEvent("MESSAGE", "L0SM9cOFvHcCIhw=", frame))
	}

	sendFrame(piece(1, "socket, "))
	r.untilText("socket, ")
	s.must(adminKey, "POST /events", piece(2, "route, "))
	r.untilText("socket, route, ")
	s.produce(queue.Events, piece(3, "ingest"))
	assert.Empty(t, s.poll(queue.Events, "ingest"))
	r.untilText("socket, route, ingest")
	sendFrame(`{"msg_type":"response","task_id":"` + r.taskID + `","payload":{"answer":"socket, route, ingest."}}`)
	assert.Equal(t, "socket, route, ingest.", r.untilEnd().text)
}

func TestSampleStreams(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.sample("register")
	r := newReader(t, strings.NewReader(s.sample("stream").Get("body").Str)).untilEnd()
	assert.Equal(t, "Order 12345 ships today.", r.text)
	assert.Equal(t, sampleRoot, r.result.Get("trace_id").Str)
	assert.Regexp(t, `(?s)today\..*data: \[DONE\]\n\n$`, s.sample("stream-chat").Get("body").Str)
}
