package a2a

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
)

const dataField = "data: "

// response amends what the SDK's transports write.
type response struct {
	http.ResponseWriter
	request []byte
	// id is that of a JSON-RPC request.
	id gjson.Result
	a2amodel.Dialect
	// amendment is atomic because a stream's refusal comes from another goroutine than its headers.
	amendment atomic.Pointer[amendment]
	// activated holds the extensions that an A2A server has activated.
	activated atomic.Pointer[[]string]
	started   bool
	// unrouted says that the SDK's mux had no such route. Its plain-text answer is dropped.
	unrouted bool
}

// amendment is what a refusal changes in a response.
type amendment struct {
	// status replaces the 500 that REST gives for every failure that A2A has no name for.
	status     int
	retryAfter string
	// code replaces a JSON-RPC error's, since the SDK writes only those that A2A defines.
	code int
}

func newResponse(w http.ResponseWriter, request []byte, d a2amodel.Dialect) *response {
	return &response{ResponseWriter: w, request: request, id: gjson.GetBytes(request, "id"), Dialect: d}
}

// activate names extensions in the head of the response, unless that has been written.
func (r *response) activate(extensions []string) {
	if len(extensions) > 0 {
		r.activated.Store(&extensions)
	}
}

// WriteHeader leaves the head of a stream to its first event, which may be a refusal.
func (r *response) WriteHeader(status int) {
	if !r.isStream() {
		r.start(status)
	}
}

func (r *response) isStream() bool { return r.Header().Get("Content-Type") == "text/event-stream" }

// start writes the head of the response, once.
func (r *response) start(status int) {
	if r.started {
		return
	}
	r.started = true
	kind := r.Header().Get("Content-Type")
	r.unrouted = strings.HasPrefix(kind, "text/plain")
	if r.unrouted {
		return
	}
	if kind == "application/problem+json" { // The SDK's own client does not read an error of this type.
		r.Header().Set("Content-Type", "application/json")
	}
	amend := cmp.Or(r.amendment.Load(), &amendment{})
	if amend.retryAfter != "" {
		r.Header().Set("Retry-After", amend.retryAfter)
	}
	if activated := r.activated.Load(); activated != nil {
		r.Header().Set(r.ExtensionsHeader(), strings.Join(*activated, ", "))
	}
	r.Header().Set("Cache-Control", "no-store")
	r.ResponseWriter.WriteHeader(cmp.Or(amend.status, status))
}

// Write relies on the SDK to write a whole body, or a whole line of an event, at once.
func (r *response) Write(written []byte) (int, error) {
	if bytes.HasPrefix(written, []byte("id: ")) {
		return len(written), nil // The SDK's event ids are random, so no client could resume after one.
	}
	body, isEvent := bytes.CutPrefix(written, []byte(dataField))
	if isEvent && r.REST && !r.started && gjson.GetBytes(body, "error").IsObject() {
		// Not every client reads an error in a REST stream, so a refusal gets its HTTP status.
		isEvent = false
		r.Header().Set("Content-Type", "application/json")
		r.start(int(gjson.GetBytes(body, "error.code").Int()))
	}
	r.start(http.StatusOK)
	if r.unrouted {
		return len(written), nil
	}
	body = r.withExactID(r.withCause(r.withOwnCode(body)))
	if isEvent {
		body = slices.Concat([]byte(dataField), bytes.TrimSpace(r.withFinal(body)), []byte("\n\n"))
	}
	_, err := r.ResponseWriter.Write(body)
	return len(written), err
}

// Flush sends an event on its way. A host that buffers cannot flush, and any other failure shows in the next write.
func (r *response) Flush() { _ = http.NewResponseController(r.ResponseWriter).Flush() }

// withExactID undoes the SDK's rounding of a JSON-RPC id.
func (r *response) withExactID(body []byte) []byte {
	const exactDigits = 15
	if r.id.Type == gjson.Number && len(r.id.Raw) > exactDigits && gjson.GetBytes(body, "id").Type == gjson.Number {
		body, _ = sjson.SetRawBytes(body, "id", []byte(r.id.Raw)) // The key exists, so this cannot fail.
	}
	return body
}

func (r *response) withOwnCode(body []byte) []byte {
	if amend := r.amendment.Load(); amend != nil && amend.code != 0 && gjson.GetBytes(body, "error.code").Exists() {
		body, _ = sjson.SetBytes(body, "error.code", amend.code) // The key exists, so this cannot fail.
	}
	return body
}

// withCause completes the bare "parse error" that REST gives for any body that it cannot read.
func (r *response) withCause(body []byte) []byte {
	if gjson.GetBytes(body, "error.message").Str != a2a.ErrParseError.Error() {
		return body
	}
	if cause := json.Unmarshal(r.request, new(a2a.SendMessageRequest)); cause != nil {
		message := fmt.Sprintf("%v: %.300v", a2a.ErrParseError, cause)
		body, _ = sjson.SetBytes(body, "error.message", message) // The key exists, so this cannot fail.
	}
	return body
}

// withFinal marks a question as the last event of a 0.3 REST stream, which the SDK does only for JSON-RPC.
func (r *response) withFinal(event []byte) []byte {
	if r.Legacy && gjson.GetBytes(event, "statusUpdate.status.state").Str == a2a.TaskStateInputRequired.String() {
		event, _ = sjson.SetBytes(event, "statusUpdate.final", true) // Setting a fixed key in an object cannot fail.
	}
	return event
}
