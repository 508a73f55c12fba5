package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/service/audit"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// MountAdmin adds the API routes of functions/admin.
func (a *API) MountAdmin() {
	a.HandlePublic("GET /healthz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	}))
	admin := adminRoutes{a}
	a.Handle("GET /status", admin.status)
	a.Handle("GET /reports/rules", paged(a.Query.RuleReport))
	a.Handle("GET /reports/agents", admin.trafficReport)
	a.Handle("GET /audit", admin.auditLog)
	a.Handle("GET /metrics", admin.metrics)

	a.Handle("POST /keys", admin.createKey)
	a.Handle("GET /keys", paged(a.Auth.Keys))
	a.Handle("DELETE /keys/{name}", admin.audited("name", keyRevoked, a.Auth.RevokeKey))
	a.Handle("POST /keys/{name}/rotate", withPathValue("name", admin.rotateKey))

	a.Handle("GET /dead-letters", admin.listDeadLetters)
	a.Handle("GET /dead-letters/{id}", byID(admin.readDeadLetter))
	a.Handle("POST /dead-letters/{id}/redrive", admin.audited("id", letterRedriven, a.DeadLetters.Redrive))
	a.Handle("DELETE /dead-letters/{id}", admin.audited("id", letterDiscarded, a.DeadLetters.Discard))
	a.Handle("POST /backup", admin.backUp)
	mountApprovalList(a)
	mountSignIn(a)
	mountUsage(a)
	mountConfig(a)
	mountTeaching(a)
}

// adminRoutes serve the status, the reports, the audit log, keys and dead letters.
type adminRoutes struct{ api *API }

func (a adminRoutes) status(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	status, err := a.api.Query.Status(r.Context(), by)
	status.Open = a.api.AdminKey == nil
	if by.May(auth.ReadConfig) {
		status.Region = a.api.Region
	}
	return answer(w, status, err)
}

func (a adminRoutes) trafficReport(w http.ResponseWriter, r *http.Request, _ auth.Principal) error {
	report, err := a.api.Query.TrafficReport(r.Context())
	return answer(w, report, err)
}

func (a adminRoutes) auditLog(w http.ResponseWriter, r *http.Request, _ auth.Principal) error {
	p := params{request: r}
	filter := audit.Filter{Actor: p.text("actor"), Action: p.text("action"), Target: p.text("target")}
	cursor, limit := p.page()
	if p.err != nil {
		return p.err
	}
	page, err := a.api.Audit.List(r.Context(), filter, cursor, min(limit, maxTaskPage))
	return answer(w, page, err)
}

func (a adminRoutes) createKey(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	// A misspelt limit would otherwise make a key without it.
	key, err := readJSON[protocol.Key](r, refuseUnknown)
	if err != nil {
		return err
	}
	cfg, err := a.api.Configs.Fresh(r.Context())
	if err != nil {
		return err
	}
	key, err = a.api.Auth.CreateKey(r.Context(), cfg, key)
	if err != nil {
		return err
	}
	detail := "role " + string(key.Role)
	if !key.ExpiresAt.IsZero() {
		detail += ", until " + key.ExpiresAt.Format(time.RFC3339)
	}
	a.record(r, by, keyCreated, key.Name, detail)
	return WriteJSON(w, http.StatusOK, key)
}

func (a adminRoutes) rotateKey(w http.ResponseWriter, r *http.Request, by auth.Principal, name string) error {
	grace, err := readGrace(r)
	if err != nil {
		return err
	}
	key, err := a.api.Auth.RotateKey(r.Context(), name, grace)
	if err != nil {
		return err
	}
	a.record(r, by, keyRotated, name, "grace "+grace.String())
	return WriteJSON(w, http.StatusOK, key)
}

func (a adminRoutes) listDeadLetters(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	p := params{request: r}
	cursor, limit := p.page()
	if p.err != nil {
		return p.err
	}
	list, err := a.api.DeadLetters.List(r.Context(), cursor, min(limit, maxTaskPage))
	for i, letter := range list.DeadLetters {
		list.DeadLetters[i] = letterFor(by, letter)
	}
	return answer(w, list, err)
}

func (a adminRoutes) readDeadLetter(ctx context.Context, by auth.Principal, id string) (protocol.DeadLetter, error) {
	letter, err := a.api.DeadLetters.Get(ctx, id)
	return letterFor(by, letter.DeadLetter), err
}

func letterFor(by auth.Principal, letter protocol.DeadLetter) protocol.DeadLetter {
	if by.Admin() {
		return letter
	}
	return deadletter.WithoutSecrets(letter)
}

// adminChange is a change as the audit log and the router's own log name it.
type adminChange struct{ action, logLine string }

var (
	keyCreated      = adminChange{"key.create", "key created"}
	keyRotated      = adminChange{"key.rotate", "key rotated"}
	keyRevoked      = adminChange{"key.revoke", "key revoked"}
	letterRedriven  = adminChange{"dead_letter.redrive", "dead letter redriven"}
	letterDiscarded = adminChange{"dead_letter.discard", "dead letter discarded"}
)

// audited makes a change to what the path names, records who made it, and answers 204.
func (a adminRoutes) audited(pathValue string, change adminChange, apply func(context.Context, string) error) Handler {
	return withPathValue(pathValue, func(w http.ResponseWriter, r *http.Request, by auth.Principal, name string) error {
		err := apply(r.Context(), name)
		if err == nil {
			a.record(r, by, change, name, "")
		}
		return noContent(w, err)
	})
}

func (a adminRoutes) record(r *http.Request, by auth.Principal, change adminChange, name, detail string) {
	a.api.Log.InfoContext(r.Context(), change.logLine, "name", name, "by", by.Name)
	a.api.Audit.Record(r.Context(), by.Name, change.action, name, detail)
}
