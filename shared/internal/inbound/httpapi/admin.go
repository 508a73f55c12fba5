package httpapi

import (
	"net/http"

	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// MountAdmin adds the API routes of functions/admin.
func (a *API) MountAdmin() {
	a.HandlePublic("GET /healthz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	}))
	a.Handle("GET /status", a.status)
	a.mountConfig()
	a.mountKeys()
	a.mountDeadLetters()
	a.handleAdmin("GET /reports/rules", paged(func(r *http.Request, cursor string, limit int) (protocol.RuleReport, error) {
		return a.Router.RuleReport(r.Context(), cursor, limit)
	}))
	a.handleAdmin("GET /reports/agents", func(w http.ResponseWriter, r *http.Request, _ registry.Principal) error {
		report, err := a.Router.TrafficReport(r.Context())
		return answer(w, report, err)
	})
}

func paged[Page any](list func(r *http.Request, cursor string, limit int) (Page, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request, _ registry.Principal) error {
		p := params{request: r}
		cursor, limit := p.page()
		if p.err != nil {
			return p.err
		}
		page, err := list(r, cursor, limit)
		return answer(w, page, err)
	}
}

func (a *API) status(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	status, err := a.Router.Status(r.Context(), by)
	if status.Open = a.AdminKey == nil; by.Admin() {
		status.Region = a.Region
	}
	return answer(w, status, err)
}

func (a *API) mountKeys() {
	keys := a.Router.Registry
	a.handleAdmin("POST /keys", a.createKey)
	a.handleAdmin("GET /keys", paged(func(r *http.Request, cursor string, limit int) (protocol.KeyList, error) {
		return keys.Keys(r.Context(), cursor, limit)
	}))
	a.handleAdmin("DELETE /keys/{name}", byName("name", func(w http.ResponseWriter, r *http.Request, by registry.Principal, name string) error {
		return noContent(w, a.audit(r, by, "key revoked", name, keys.RevokeKey(r.Context(), name)))
	}))
	a.handleAdmin("POST /keys/{name}/rotate", byName("name", func(w http.ResponseWriter, r *http.Request, by registry.Principal, name string) error {
		grace, err := readGrace(r)
		if err != nil {
			return err
		}
		key, err := keys.RotateKey(r.Context(), name, grace)
		return answer(w, key, a.audit(r, by, "key rotated", name, err))
	}))
}

func (a *API) createKey(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	// A misspelt limit would otherwise make a key without it.
	key, err := readJSON[protocol.Key](r, refuseUnknown)
	if err != nil {
		return err
	}
	cfg, err := a.Router.Configs.Fresh(r.Context())
	if err != nil {
		return err
	}
	key, err = a.Router.Registry.CreateKey(r.Context(), cfg, key)
	return answer(w, key, a.audit(r, by, "key created", key.Name, err))
}

// audit logs who made a change, if it was made, and passes err on.
func (a *API) audit(r *http.Request, by registry.Principal, change, name string, err error) error {
	if err == nil {
		a.Log.InfoContext(r.Context(), change, "name", name, "by", by.Name)
	}
	return err
}

func (a *API) mountDeadLetters() {
	box := a.Router.DeadLetters
	a.handleAdmin("GET /dead-letters", paged(func(r *http.Request, cursor string, limit int) (protocol.DeadLetterList, error) {
		return box.List(r.Context(), cursor, min(limit, maxTaskPage))
	}))
	a.handleAdmin("GET /dead-letters/{id}", byName("id", func(w http.ResponseWriter, r *http.Request, _ registry.Principal, id string) error {
		letter, err := box.Get(r.Context(), id)
		return answer(w, letter.DeadLetter, err)
	}))
	a.handleAdmin("POST /dead-letters/{id}/redrive", byName("id", func(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
		return noContent(w, a.audit(r, by, "dead letter redriven", id, a.Router.Redrive(r.Context(), id)))
	}))
	a.handleAdmin("DELETE /dead-letters/{id}", byName("id", func(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
		return noContent(w, a.audit(r, by, "dead letter discarded", id, box.Discard(r.Context(), id)))
	}))
}
