package httpapi

import (
	"net/http"
	"net/url"
	"sync"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
)

// access gives the permission that each route needs. A route without a row cannot be mounted, unless it is public.
// The services decide the rest: whose task or agent it is, and each method of a door that has many.
var access = map[string]auth.Permission{
	"POST /route":   auth.Send,
	"POST /tasks":   auth.Send,
	"POST /stream":  auth.Send,
	"POST /events":  auth.Send,
	"POST /explain": auth.Discover,

	"GET /tasks":                    auth.ReadTasks,
	"GET /tasks/{id}":               auth.ReadTasks,
	"GET /tasks/{id}/stream":        auth.ReadTasks,
	"GET /traces/{id...}":           auth.ReadTasks,
	"POST /tasks/cancel":            auth.ControlTasks,
	"POST /tasks/retry":             auth.ControlTasks,
	"POST /tasks/{id}/cancel":       auth.ControlTasks,
	"POST /tasks/{id}/retry":        auth.ControlTasks,
	"GET /conversations/{id...}":    auth.ReadTasks,
	"DELETE /conversations/{id...}": auth.Send,

	// A policy names its approvers, who may have any role that sees tasks.
	"GET /approvals":           auth.ReadTasks,
	"POST /tasks/{id}/approve": auth.ReadTasks,
	"POST /tasks/{id}/deny":    auth.ReadTasks,

	"GET /agents":              auth.Discover,
	"GET /agents/{id}":         auth.Discover,
	"POST /register":           auth.RunAgents,
	"POST /heartbeat":          auth.RunAgents,
	"DELETE /agents/{id}":      auth.RunAgents,
	"POST /agents/{id}/rotate": auth.RunAgents,

	"GET /config":                   auth.ReadConfig,
	"GET /config/versions":          auth.ReadConfig,
	"GET /rules":                    auth.ReadConfig,
	"GET /rules/{name}":             auth.ReadConfig,
	"PUT /config":                   auth.ChangeConfig,
	"POST /config/rollback":         auth.ChangeConfig,
	"PUT /rules/{name}":             auth.ChangeConfig,
	"DELETE /rules/{name}":          auth.ChangeConfig,
	"POST /intents/{name}/examples": auth.ChangeConfig,

	"GET /status":           auth.Discover,
	"GET /reports/rules":    auth.ReadConfig,
	"GET /reports/agents":   auth.ReadAll,
	"GET /reports/unrouted": auth.ReadAll,
	"GET /reports/usage":    auth.ReadAll,
	"GET /metrics":          auth.ReadAll,
	"GET /audit":            auth.ReadAll,

	"GET /keys":                auth.ReadAll,
	"POST /keys":               auth.Administer,
	"DELETE /keys/{name}":      auth.Administer,
	"POST /keys/{name}/rotate": auth.Administer,

	"POST /backup": auth.Administer,

	"GET /dead-letters":               auth.ReadAll,
	"GET /dead-letters/{id}":          auth.ReadAll,
	"POST /dead-letters/{id}/redrive": auth.Operate,
	"DELETE /dead-letters/{id}":       auth.Administer,

	"GET /v1/models":                 auth.Discover,
	"GET /v1/models/{id}":            auth.Discover,
	"POST /v1/chat/completions":      auth.Send,
	"POST /v1/responses":             auth.Send,
	"GET /v1/responses/{id}":         auth.ReadTasks,
	"POST /v1/responses/{id}/cancel": auth.ControlTasks,

	"POST /a2a":                     auth.ReadTasks,
	"POST /a2a/{path...}":           auth.ReadTasks,
	"GET /a2a/{first}":              auth.ReadTasks,
	"GET /a2a/{first}/{rest...}":    auth.ReadTasks,
	"DELETE /a2a/{first}/{rest...}": auth.Send,
	"POST /mcp":                     auth.ReadTasks,
	"POST /mcp/{$}":                 auth.ReadTasks,
}

// guarded puts a route's row of the access table before its handler.
func guarded(pattern string, handler Handler) Handler {
	needed, listed := access[pattern]
	if !listed {
		panic("httpapi: the access table has no row for " + pattern)
	}
	return func(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
		if err := by.Require(needed, pattern); err != nil {
			return err
		}
		return handler(w, r, by)
	}
}

// accessRoutes finds the row for a path as the API itself would.
var accessRoutes = sync.OnceValue(func() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern := range access {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	return mux
})

// PermissionFor gives what a request needs, for a path that is not public.
func PermissionFor(method, path string) auth.Permission {
	_, pattern := accessRoutes().Handler(&http.Request{Method: method, URL: &url.URL{Path: path}})
	return access[pattern]
}
