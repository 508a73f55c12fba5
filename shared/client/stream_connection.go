package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/core/eventdata"
)

// longestSilence is three of the router's keep-alives. It also outlasts the 29 seconds for which API Gateway may hold
// a stream back.
const longestSilence = 45 * time.Second

var (
	errSilent   = fmt.Errorf("the router sent nothing for %s", longestSilence)
	errNoResult = errors.New("the stream ended before its result")
)

// lastingError is a failure that another connection would only meet again.
type lastingError struct{ error }

func (e lastingError) Unwrap() error { return e.error }

func isLasting(err error) bool {
	_, lasting := errors.AsType[lastingError](err)
	return lasting
}

// connect passes on the events of one connection. It returns no error if the stream is over. The response is zero
// unless the answer was something other than a stream.
func (s *stream) connect(ctx context.Context) (response, error) {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	out, err := s.httpRequest(ctx)
	if err != nil {
		return response{}, lastingError{err}
	}
	silence := time.AfterFunc(longestSilence, func() { hangUp(errSilent) })
	defer silence.Stop()
	res, err := s.exchange(out, silence)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		s.client.http.CloseIdleConnections() // HTTP/2 would use the dead connection again.
		return response{}, errSilent
	}
	return res, err
}

func (s *stream) httpRequest(ctx context.Context) (*http.Request, error) {
	req, err := s.client.prepare(s.nextRequest())
	if err != nil {
		return nil, err
	}
	out, err := s.client.httpRequest(ctx, req)
	if err == nil && s.lastEventID != "" {
		out.Header.Set("Last-Event-ID", s.lastEventID)
	}
	return out, err
}

// doWithoutTimeout is for a response that lasts as long as data keeps coming. The caller watches it for silence.
func (c *Client) doWithoutTimeout(out *http.Request) (*http.Response, error) {
	unbounded := c.http
	unbounded.Timeout = 0
	in, err := unbounded.Do(out)
	if err != nil {
		return nil, fmt.Errorf("no answer from the router: %w", err)
	}
	return in, nil
}

func (s *stream) exchange(out *http.Request, silence *time.Timer) (response, error) {
	in, err := s.client.doWithoutTimeout(out)
	if err != nil {
		return response{}, err
	}
	defer func() { _ = in.Body.Close() }()
	media, _, _ := mime.ParseMediaType(in.Header.Get("Content-Type")) // It is empty for a header that is malformed.
	switch {
	case in.StatusCode == http.StatusOK && media == mediaEvents:
		return response{}, s.readEvents(watchedReader{in.Body, silence})
	case in.StatusCode == http.StatusNoContent && s.lastEventID != "":
		return response{}, nil // The last event was the outcome.
	}
	res, err := readResponse(out, in)
	if err == nil {
		err = res.notFromRouter()
	}
	return res, err
}

func (s *stream) readEvents(body io.Reader) error {
	defer func() {
		if s.taskID != "" {
			s.lastContact = time.Now()
		}
	}()
	for raw, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxAnswerBytes}) {
		if errors.Is(err, bufio.ErrTooLong) {
			return lastingError{fmt.Errorf("an event is over the limit of %d MiB", maxAnswerBytes>>20)}
		}
		if err != nil {
			return fmt.Errorf("the stream broke off: %w", err)
		}
		event, err := eventdata.Parse(raw.LastEventID, raw.Type, []byte(raw.Data))
		if err != nil {
			return lastingError{err}
		}
		if !s.passOn(event) {
			return nil
		}
	}
	return errNoResult
}

// watchedReader runs the silence timer only while it waits, so that a slow caller is not taken for a silent router.
type watchedReader struct {
	body    io.Reader
	silence *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.silence.Reset(longestSilence)
	defer r.silence.Stop()
	return r.body.Read(p)
}
