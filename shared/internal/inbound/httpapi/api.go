// Package httpapi is the router's HTTP API. Each Lambda function mounts its own share of the routes,
// and reach serve mounts them all.
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/signin"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Options configure an API.
type Options struct {
	*service.Services
	Log *slog.Logger
	// AdminKey gives the first admin key. It is asked only about a credential that the router did not
	// issue. Nil makes the router open, which is safe on loopback alone.
	AdminKey func(context.Context) (string, error)
	// SignIn checks the tokens of the config's issuers. Nil accepts none.
	SignIn *signin.Service
	// SocketURL is where WebSocket agents connect. Empty means /socket on this API.
	SocketURL string
	// Region is the AWS region, for links to X-Ray.
	Region string
	// Backups copies the router's data. It is nil on AWS, which has backups of its own.
	Backups Backups
	// Metrics answers a scrape by Prometheus. It is nil on a host that cannot be scraped.
	Metrics http.Handler
}

// API serves the routes that were mounted on it, and answers everything else with an error envelope.
type API struct {
	Options
	mux      *http.ServeMux
	patterns []string
	// errorBodies are keyed by the prefix of the paths that they are for.
	errorBodies map[string]ErrorBody
}

// New makes an API with no routes.
func New(o Options) *API {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	a := &API{Options: o, mux: http.NewServeMux(), errorBodies: map[string]ErrorBody{}}
	a.mux.HandleFunc("/", a.noSuchRoute)
	return a
}

// Handler serves an authenticated caller. It has written nothing if it returns an error.
type Handler func(w http.ResponseWriter, r *http.Request, by auth.Principal) error

// Handle adds a route that needs a credential. The pattern is that of http.ServeMux. Handle panics unless the access
// table says who may call it.
func (a *API) Handle(pattern string, handler Handler) {
	handler = guarded(pattern, handler)
	a.handleOpen(pattern, func(w http.ResponseWriter, r *http.Request) error {
		by, err := a.AuthenticateRequest(r)
		if err != nil {
			telemetry.Observe(a.Log, telemetry.Received{Hop: telemetry.Hop{Err: err}})
			return err
		}
		return handler(w, r, by)
	})
}

// handleOpen adds a route that needs no credential, and that fails as a Handler does.
func (a *API) handleOpen(pattern string, handler func(http.ResponseWriter, *http.Request) error) {
	a.HandlePublic(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r); err != nil {
			a.Fail(w, r, err)
		}
	}))
}

// HandlePublic adds a route that is open to all.
func (a *API) HandlePublic(pattern string, handler http.Handler) {
	a.patterns = append(a.patterns, pattern)
	a.mux.Handle(pattern, handler)
}

// Patterns lists the mounted routes.
func (a *API) Patterns() []string { return slices.Clone(a.patterns) }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r = withOrigin(r)
	defer a.recoverPanic(w, r)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := a.serve(w, r); err != nil {
		a.Fail(w, r, err)
	}
}

func (a *API) serve(w http.ResponseWriter, r *http.Request) error {
	allowedPage, configErr := a.admitPage(w, r)
	if a.AdminKey == nil {
		if err := checkLocal(r, allowedPage); err != nil {
			return err
		}
	}
	switch {
	case !isPreflight(r):
		a.mux.ServeHTTP(w, r) // A route that needs no config is served without one too.
		return nil
	case configErr != nil:
		return configErr
	default:
		return answerPreflight(w, r, allowedPage)
	}
}

// withOrigin notes the request's place in a trace. An X-Ray header from the host wins over the caller's.
func withOrigin(r *http.Request) *http.Request {
	origin := tracing.OriginOf(r.Context())
	if header := r.Header.Get("Traceparent"); header != "" {
		origin.W3C = tracing.ParseW3C(header)
	}
	if header := r.Header.Get("X-Amzn-Trace-Id"); header != "" && origin.XRay.Trace == "" {
		origin.XRay = tracing.ParseXRay(header)
	}
	if origin == (tracing.Origin{}) {
		return r
	}
	return r.WithContext(tracing.WithOrigin(r.Context(), origin))
}

func (a *API) recoverPanic(w http.ResponseWriter, r *http.Request) {
	cause := recover()
	if err, isError := cause.(error); isError && errors.Is(err, http.ErrAbortHandler) {
		panic(cause) // The handler asks the server to break the connection.
	}
	if cause != nil {
		a.Fail(w, r, telemetry.Panicked(r.Context(), a.Log, cause, "route", r.Pattern))
	}
}

func (a *API) noSuchRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		_, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host})
		if pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		const format = "there is no route %.200q; /openapi.json lists them"
		a.Fail(w, r, protocol.Errorf(protocol.CodeNotFound, format, r.URL.Path))
		return
	}
	methods := strings.Join(allowed, ", ")
	w.Header().Set("Allow", methods)
	refusal := protocol.Errorf(protocol.CodeNotFound, "%.200q takes %s, not %.20s", r.URL.Path, methods, r.Method)
	_ = WriteJSON(w, http.StatusMethodNotAllowed, a.errorBody(r, refusal, protocol.Envelope{}))
}

type valueHandler func(w http.ResponseWriter, r *http.Request, by auth.Principal, value string) error

// withPathValue gives a handler one checked value of the path.
func withPathValue(name string, handler valueHandler) Handler {
	return func(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
		p := params{request: r}
		value := p.text(name)
		if value == "" {
			p.fail(name, "given")
		}
		if p.err != nil {
			return p.err
		}
		return handler(w, r, by, value)
	}
}

// byID answers with what a service gives for the id in the path.
func byID[T any](call func(ctx context.Context, by auth.Principal, id string) (T, error)) Handler {
	return withPathValue("id", func(w http.ResponseWriter, r *http.Request, by auth.Principal, id string) error {
		result, err := call(r.Context(), by, id)
		return answer(w, result, err)
	})
}

// paged answers with the page of a list that the query's cursor and limit ask for.
func paged[Page any](list func(ctx context.Context, cursor string, limit int) (Page, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request, _ auth.Principal) error {
		p := params{request: r}
		cursor, limit := p.page()
		if p.err != nil {
			return p.err
		}
		page, err := list(r.Context(), cursor, limit)
		return answer(w, page, err)
	}
}
