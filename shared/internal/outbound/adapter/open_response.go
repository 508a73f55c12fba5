package adapter

import (
	"bufio"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
)

const (
	byteOrderMark = "\uFEFF"
	// maxOpeningBytes is how far the start of a body is searched for its first word.
	maxOpeningBytes = 64
)

var jsonLinesTypes = []string{
	"application/x-ndjson", "application/ndjson", "application/jsonl", "application/jsonlines",
	"application/x-jsonlines", "application/stream+json",
}

// openResponse is a response whose body has not been read. Read it with whole, events or lines, and close it.
type openResponse struct {
	ctx  context.Context
	resp *http.Response
	// body is resp.Body, with a way to look ahead.
	body *bufio.Reader
	// finish is given the body when the call is done with it.
	finish func(io.ReadCloser)
}

// open is send for a request whose answer may be a stream. It requires a 2xx answer.
func (s *httpSender) open(ctx context.Context, call delivery.Call, r request) (*openResponse, error) {
	got, _, err := s.openOrRefusal(ctx, call, r)
	return got, err
}

// openOrRefusal is open, but with the error of a refusal it also gives the response.
func (s *httpSender) openOrRefusal(
	ctx context.Context, call delivery.Call, r request,
) (got *openResponse, refused response, err error) {
	header, err := callHeader(call, r)
	if err != nil {
		return nil, response{}, err
	}
	got = &openResponse{ctx: ctx, finish: func(body io.ReadCloser) { body.Close() }}
	if call.Stream != nil {
		askForStream(header)
		ctx, got.finish = withLinger(ctx, s.linger)
	}
	got.resp, err = sendWatched(ctx, s.roundTripOf(call, r, header)) //nolint:bodyclose // got.close closes it.
	if err != nil {
		got.finish(http.NoBody)
		return nil, response{}, err
	}
	inflate(got.resp)
	decodeCharset(got.resp)
	got.body = bufio.NewReaderSize(got.resp.Body, maxOpeningBytes)
	got.resp.Body = readCloser{got.body, got.resp.Body}
	if got.resp.StatusCode/100 == 2 {
		return got, response{}, nil
	}
	defer got.close()
	refused, _ = got.whole() // Only a 2xx body can fail.
	return nil, refused, refused.refusal()
}

func askForStream(header http.Header) {
	if header["Accept"] == nil {
		header.Set("Accept", "text/event-stream, application/json, */*;q=0.1")
	}
	// A server that compresses holds small pieces back until it has a block of them.
	header.Set("Accept-Encoding", "identity")
}

type readCloser struct {
	io.Reader
	io.Closer
}

// inflate undoes the gzip of a server that was asked for none. The transport undoes only what it asked for itself.
func inflate(resp *http.Response) {
	if !strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") {
		return
	}
	inflated, err := gzip.NewReader(resp.Body)
	if err == nil {
		resp.ContentLength, resp.Body = -1, readCloser{inflated, resp.Body}
	}
}

// close never waits.
func (r *openResponse) close() { r.finish(r.resp.Body) }

// whole reads a body that is no stream.
func (r *openResponse) whole() (response, error) { return readResponse(r.ctx, r.resp, false) }

func (r *openResponse) isEventStream() bool { return isEventStream(r.resp.Header) }

func isEventStream(header http.Header) bool { return mediaType(header) == "text/event-stream" }

func isJSONLines(header http.Header) bool { return slices.Contains(jsonLinesTypes, mediaType(header)) }

func mediaType(header http.Header) string {
	name, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// holdsEvents tells events from a JSON object. It trusts the body over its label, which small servers often get wrong.
func (r *openResponse) holdsEvents() bool {
	switch r.opening() {
	case "{":
		return false
	case "data:", "event:":
		return true
	default:
		return r.isEventStream()
	}
}

// isIndentedJSON reports whether the body's first line is a lone bracket, which no line of NDJSON can be.
func (r *openResponse) isIndentedJSON() bool {
	start, _ := r.body.Peek(2) // After an error the next read fails in the same way.
	return slices.Contains([]string{"{\n", "{\r", "[\n", "[\r"}, string(start))
}

// opening gives the lower-case word with which the body starts and the byte after it, such as "data:" or "{". It waits
// for no more of the body than that, and uses none of it up. It is empty if the body is.
func (r *openResponse) opening() (word string) {
	for size := 1; size <= maxOpeningBytes; size++ {
		start, err := r.body.Peek(size)
		if err != nil {
			break // The next read fails in the same way.
		}
		if strings.HasPrefix(byteOrderMark, string(start)) {
			continue
		}
		word = strings.TrimLeft(string(start), byteOrderMark+" \t\r\n")
		if strings.TrimLeft(word, "abcdefghijklmnopqrstuvwxyz-_") != "" {
			break
		}
	}
	return word
}
