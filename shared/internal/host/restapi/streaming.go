package restapi

import (
	"context"
	"io"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

const (
	// wrapUpTime is kept free at the end of an invocation, for recording the last call. It also covers a cold start,
	// by which the gateway's clock is ahead of the function's.
	wrapUpTime = 15 * time.Second
	// readerPatience is how long a reader may take over one part of a response before it is cut off.
	readerPatience = 15 * time.Second
	// uploadPatience is how long it may take over what the sockets hold once the HTTP handler has returned.
	uploadPatience = time.Minute
)

// streamedResponse goes to the gateway as a prelude with the status and the headers, then the body as it is written.
type streamedResponse = events.APIGatewayProxyStreamingResponse

// streamer passes events to an API as HTTP requests, and streams the responses.
type streamer struct {
	api *httpapi.API
	// exit ends the instance. Nothing else can close an upload that the runtime API has stopped reading.
	exit func(reason string)
	// sendSpans is the last step of an invocation.
	sendSpans func()
}

// handle returns once the status and the headers are known, while the HTTP handler goes on in a goroutine. The
// invocation lasts until the runtime has closed the response's body, which waits for that goroutine.
func (s streamer) handle(invocation context.Context, event Request) *streamedResponse {
	ctx, cancel := withWrapUpTime(invocation)
	r, err := newRequest(ctx, event)
	pipeOut, pipeIn := io.Pipe()
	w := newStreamWriter(r, pipeIn, cancel)
	body := &upload{pipe: pipeOut, hangUp: w.hangUp, served: make(chan struct{}), closed: make(chan struct{})}
	go func() {
		if err == nil {
			s.api.ServeHTTP(w, r)
		} else {
			s.api.Fail(w, r, err)
		}
		w.finish()
		s.sendSpans()
		close(body.served)
		s.awaitUpload(body)
	}()
	response := <-w.prelude
	response.Body = body
	return response
}

func withWrapUpTime(invocation context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := invocation.Deadline()
	if !ok {
		return context.WithCancel(invocation)
	}
	return context.WithDeadline(invocation, deadline.Add(-wrapUpTime))
}

// awaitUpload gives the reader time for the rest of a response. Without a limit, one that has stopped reading would
// hold the instance until the function's timeout.
func (s streamer) awaitUpload(body *upload) {
	select {
	case <-body.closed:
	case <-time.After(uploadPatience):
		s.exit("a reader has stopped reading its response")
	}
}

// upload is a response's body, as the runtime reads it. It neither ends nor closes before the HTTP handler has
// returned, because Lambda would then freeze the instance in the middle of a call to an agent.
type upload struct {
	pipe   *io.PipeReader
	hangUp func()
	// served is closed when the HTTP handler has returned, and closed when the runtime is done with the upload.
	served, closed chan struct{}
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.pipe.Read(p)
	if err != nil {
		<-u.served
	}
	return n, err
}

// Close is called once, when the upload has ended or the runtime API has broken it off.
func (u *upload) Close() error {
	close(u.closed)
	u.hangUp()
	<-u.served
	return nil
}
