package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agent-reach/agent-reach/shared/internal/core/timetext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	defaultPage = 100
	maxPage     = 1000
	// maxSmallBody bounds the bodies that hold only a few settings.
	maxSmallBody = 64 << 10
	// maxParamBytes fits any id or cursor, and keeps a store key within DynamoDB's limits.
	maxParamBytes = 512
)

// Invalid makes an INVALID_PARAMS error.
func Invalid(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeInvalidParams, format, args...)
}

// ReadBody reads a request's body, or refuses one past the limit without reading the rest.
func ReadBody(r *http.Request, limit int) ([]byte, error) {
	var body bytes.Buffer
	if r.ContentLength <= int64(limit) {
		body.Grow(int(min(r.ContentLength, maxSmallBody)) + bytes.MinRead)
		if _, err := body.ReadFrom(io.LimitReader(r.Body, int64(limit)+1)); err != nil {
			return nil, Invalid("the request's body broke off")
		}
	}
	if r.ContentLength > int64(limit) || body.Len() > limit {
		return nil, protocol.Errorf(protocol.CodeTooLarge,
			"the body is over this route's limit of %d bytes (%.4g MiB)", limit, float64(limit)/(1<<20))
	}
	return body.Bytes(), nil
}

// parseBody reads a body of up to an envelope's size, and parses it.
func parseBody[T any](r *http.Request, parse func([]byte) (T, error)) (value T, err error) {
	body, err := ReadBody(r, protocol.MaxEnvelopeBytes)
	if err != nil {
		return value, err
	}
	return parse(body)
}

// unknownFields says what readJSON does with a field that it does not know.
type unknownFields bool

const (
	refuseUnknown unknownFields = true
	ignoreUnknown unknownFields = false
)

// readJSON reads a small body. An empty one is the zero value.
func readJSON[T any](r *http.Request, unknown unknownFields) (T, error) {
	return readJSONUpTo[T](r, maxSmallBody, unknown)
}

// readJSONUpTo is readJSON for a body of up to limit bytes.
func readJSONUpTo[T any](r *http.Request, limit int, unknown unknownFields) (value T, err error) {
	body, err := ReadBody(r, limit)
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if err != nil || len(body) == 0 {
		return value, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if unknown == refuseUnknown {
		decoder.DisallowUnknownFields()
	}
	err = decoder.Decode(&value)
	if badTime, ok := errors.AsType[*time.ParseError](err); ok {
		return value, Invalid("%.60q must be a time in RFC 3339, such as 2030-01-31T00:00:00Z", badTime.Value)
	}
	if err != nil {
		return value, Invalid("the body cannot be read: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if decoder.InputOffset() < int64(len(body)) {
		return value, Invalid("the body goes on after its JSON object")
	}
	return value, nil
}

// CheckParam refuses a caller's value that is not fit to be part of a store key.
func CheckParam(name, value string) error {
	if len(value) > maxParamBytes || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return Invalid("%s must be printable text of at most %d bytes", name, maxParamBytes)
	}
	return nil
}

// params reads a request's path and query values, and remembers the first that is wrong.
type params struct {
	request *http.Request
	err     error
}

func (p *params) fail(name, want string) { p.err = cmp.Or(p.err, Invalid("%s must be %s", name, want)) }

func (p *params) text(name string) string {
	value := p.request.PathValue(name)
	if value == "" {
		value = p.request.URL.Query().Get(name)
	}
	value = strings.TrimSpace(value)
	p.err = cmp.Or(p.err, CheckParam(name, value))
	return value
}

func oneOf[T ~string](p *params, name string, allowed ...T) T {
	value := T(strings.ToLower(p.text(name)))
	if value != "" && !slices.Contains(allowed, value) {
		words := make([]string, len(allowed))
		for i, word := range allowed {
			words[i] = string(word)
		}
		p.fail(name, "one of "+strings.Join(words, ", "))
	}
	return value
}

func (p *params) flag(name string) bool {
	text := strings.ToLower(p.text(name))
	if text == "" {
		return p.request.URL.Query().Has(name) // A bare ?dry_run must not write.
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		p.fail(name, "true or false")
	}
	return value
}

func (p *params) integer(name string, least, absent int64) int64 {
	text := p.text(name)
	if text == "" {
		return absent
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < least {
		p.fail(name, "a whole number from "+strconv.FormatInt(least, 10))
	}
	return value
}

func (p *params) seconds(name string) time.Duration {
	text := p.text(name)
	if text == "" {
		return 0
	}
	value, ok := timetext.Seconds(text)
	if !ok || value < 0 {
		p.fail(name, timetext.DurationForm)
	}
	return min(protocol.Seconds(value), protocol.MaxTaskTimeout).Duration()
}

// page reads cursor and limit. A limit above maxPage is cut to it.
func (p *params) page() (cursor string, limit int) {
	return p.text("cursor"), int(min(p.integer("limit", 1, defaultPage), maxPage))
}

// ifVersion reads If-Match, with or without its quotes.
func (p *params) ifVersion() *int64 {
	tag := strings.TrimSpace(p.request.Header.Get("If-Match"))
	if tag == "" || tag == "*" {
		return nil
	}
	version, err := strconv.ParseInt(strings.Trim(strings.TrimPrefix(tag, "W/"), `"`), 10, 64)
	if err != nil {
		p.fail("If-Match", `a config version, such as "3"`)
	}
	return &version
}

var stagePrefix = regexp.MustCompile(`^(/[\w$~-][\w$.~-]*)+$`)

// Prefix is the path under which the caller reaches this API, such as /prod, or empty. A proxy that
// strips it says so in X-Forwarded-Prefix. It goes only into the answer to that same caller.
func Prefix(r *http.Request) string {
	return stagePrefix.FindString(strings.TrimSuffix(r.Header.Get("X-Forwarded-Prefix"), "/"))
}

// BaseURL is the address under which the caller reaches this API, without a final slash.
func BaseURL(r *http.Request) string {
	scheme := "http://"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	return scheme + r.Host + Prefix(r)
}
