package httpapi

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// configRoutes read and change the config, whole or a rule at a time.
type configRoutes struct {
	configs *configs.Store
	editor  *configs.Editor
}

func mountConfig(a *API) {
	routes := configRoutes{a.Configs, a.ConfigEditor}
	a.handleAdmin("GET /config", routes.readConfig)
	a.handleAdmin("PUT /config", routes.putConfig)
	a.handleAdmin("POST /config/rollback", routes.rollback)
	a.handleAdmin("GET /config/versions", paged(a.Configs.Versions))
	a.handleAdmin("GET /rules", paged(routes.listRules))
	a.handleAdmin("GET /rules/{name}", withPathValue("name", routes.readRule))
	a.handleAdmin("PUT /rules/{name}", withPathValue("name", routes.putRule))
	a.handleAdmin("DELETE /rules/{name}", withPathValue("name", routes.deleteRule))
}

func (c configRoutes) readConfig(w http.ResponseWriter, r *http.Request, _ auth.Principal) error {
	const newest = -1
	p := params{request: r}
	version := p.integer("version", 0, newest)
	if p.err != nil {
		return p.err
	}
	snapshot, err := c.configs.Fresh(r.Context())
	if err != nil {
		return err
	}
	cfg := snapshot.Config
	if version == newest {
		version = snapshot.Version
	} else if cfg, err = c.configs.Version(r.Context(), version); err != nil {
		return err
	}
	cfg.Version = version
	return writeDocument(w, r, version, config.Redact(cfg))
}

func setETag(w http.ResponseWriter, version int64) {
	w.Header().Set("ETag", `"`+strconv.FormatInt(version, 10)+`"`)
}

// writeDocument answers in YAML if the caller asks for it.
func writeDocument(w http.ResponseWriter, r *http.Request, version int64, document any) error {
	setETag(w, version)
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

func (c configRoutes) putConfig(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	body, err := ReadBody(r, protocol.MaxConfigBytes)
	if err != nil {
		return err
	}
	next, warnings, err := config.Parse(body)
	if err != nil {
		return err
	}
	return c.change(w, r, warnings, configs.Change{Author: by.Name, Edit: func(cfg *protocol.Config) error {
		*cfg = next
		return nil
	}})
}

// change applies a change under the request's If-Match and dry_run.
func (c configRoutes) change(w http.ResponseWriter, r *http.Request, warnings []string, change configs.Change) error {
	p := params{request: r}
	change.IfVersion, change.DryRun = p.ifVersion(), p.flag("dry_run")
	if p.err != nil {
		return p.err
	}
	applied, err := c.editor.Apply(r.Context(), change)
	if err != nil {
		return err
	}
	warnings = slices.DeleteFunc(warnings, func(warning string) bool {
		return slices.Contains(applied.Warnings, warning)
	})
	applied.Warnings = append(warnings, applied.Warnings...)
	setETag(w, applied.Version)
	return WriteJSON(w, http.StatusOK, applied)
}

func (c configRoutes) rollback(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	body, err := readJSON[protocol.Rollback](r, refuseUnknown)
	if err != nil {
		return err
	}
	return c.change(w, r, nil, c.configs.Rollback(r.Context(), body.Version, by.Name))
}
