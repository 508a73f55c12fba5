package httpapi

import (
	"context"
	"net/http"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
)

// Handler serves an authenticated caller. It has written nothing if it returns an error.
type Handler func(w http.ResponseWriter, r *http.Request, by auth.Principal) error

// withPathValue gives a handler one checked value of the path.
func withPathValue(name string, handler func(http.ResponseWriter, *http.Request, auth.Principal, string) error) Handler {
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
