package httpapi

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (a *API) mountConfig() {
	a.handleAdmin("GET /config", a.readConfig)
	a.handleAdmin("PUT /config", a.putConfig)
	a.handleAdmin("POST /config/rollback", a.rollback)
	a.handleAdmin("GET /config/versions", paged(func(r *http.Request, cursor string, limit int) (protocol.ConfigVersionList, error) {
		return a.Router.Configs.Versions(r.Context(), cursor, limit)
	}))
	a.handleAdmin("GET /rules", paged(a.listRules))
	a.handleAdmin("GET /rules/{name}", byName("name", a.readRule))
	a.handleAdmin("PUT /rules/{name}", byName("name", a.putRule))
	a.handleAdmin("DELETE /rules/{name}", byName("name", a.deleteRule))
}

func (a *API) readConfig(w http.ResponseWriter, r *http.Request, _ registry.Principal) error {
	const newest = -1
	p := params{request: r}
	version := p.whole("version", 0, newest)
	if p.err != nil {
		return p.err
	}
	snapshot, err := a.Router.Configs.Fresh(r.Context())
	if err != nil {
		return err
	}
	cfg := snapshot.Config
	if version == newest {
		version = snapshot.Version
	} else if cfg, err = a.Router.Configs.Version(r.Context(), version); err != nil {
		return err
	}
	cfg.Version = version
	return writeDocument(w, r, version, config.Redact(cfg))
}

func tag(w http.ResponseWriter, version int64) {
	w.Header().Set("ETag", `"`+strconv.FormatInt(version, 10)+`"`)
}

// writeDocument answers in YAML if the caller asks for it.
func writeDocument(w http.ResponseWriter, r *http.Request, version int64, document any) error {
	tag(w, version)
	if !strings.Contains(r.Header.Get("Accept"), "yaml") {
		return WriteJSON(w, http.StatusOK, document)
	}
	text, err := config.YAML(document)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/yaml")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(text) // a caller that has gone cannot be told
	return nil
}

func (a *API) putConfig(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	body, err := ReadBody(r, protocol.MaxConfigBytes)
	if err != nil {
		return err
	}
	next, warnings, err := config.Parse(body)
	if err != nil {
		return err
	}
	return a.change(w, r, warnings, configs.Change{Author: by.Name, Edit: func(cfg *protocol.Config) error {
		*cfg = next
		return nil
	}})
}

// change applies a change under the request's If-Match and dry_run.
func (a *API) change(w http.ResponseWriter, r *http.Request, warnings []string, change configs.Change) error {
	p := params{request: r}
	if change.IfVersion, change.DryRun = p.ifVersion(), p.flag("dry_run"); p.err != nil {
		return p.err
	}
	applied, err := a.Router.Configure(r.Context(), change)
	if err != nil {
		return err
	}
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return slices.Contains(applied.Warnings, warning) })
	applied.Warnings = append(warnings, applied.Warnings...)
	tag(w, applied.Version)
	return WriteJSON(w, http.StatusOK, applied)
}

func (a *API) rollback(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	body, err := readJSON[protocol.Rollback](r, refuseUnknown)
	if err != nil {
		return err
	}
	return a.change(w, r, nil, a.Router.Configs.Rollback(r.Context(), body.Version, by.Name))
}
