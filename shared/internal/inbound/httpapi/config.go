package httpapi

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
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
	a.Handle("GET /config", routes.readConfig)
	a.Handle("PUT /config", routes.putConfig)
	a.Handle("POST /config/rollback", routes.rollback)
	a.Handle("GET /config/versions", paged(a.Configs.Versions))
	a.Handle("GET /rules", paged(routes.listRules))
	a.Handle("GET /rules/{name}", withPathValue("name", routes.readRule))
	a.Handle("PUT /rules/{name}", withPathValue("name", routes.putRule))
	a.Handle("DELETE /rules/{name}", withPathValue("name", routes.deleteRule))
}

func (c configRoutes) readConfig(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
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
	} else {
		cfg, err = c.configs.Version(r.Context(), version)
	}
	if err != nil {
		return err
	}
	cfg.Version = version
	if by.Admin() {
		return writeDocument(w, r, version, config.Redact(cfg))
	}
	return writeDocument(w, r, version, config.RedactWithQueries(cfg))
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
	_, _ = w.Write(text) // A caller that has gone cannot be told.
	return nil
}

func (c configRoutes) putConfig(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	body, err := ReadBody(r, protocol.MaxConfigBytes)
	if err != nil {
		return err
	}
	next, source, err := config.Parse(body)
	if err != nil {
		return err
	}
	return c.change(w, r, by, configs.Replacement(next, source))
}

// change applies a caller's change under the request's If-Match and dry_run.
func (c configRoutes) change(w http.ResponseWriter, r *http.Request, by auth.Principal, change configs.Change) error {
	change.Author, change.By = by.Name, &by
	p := params{request: r}
	change.IfVersion, change.DryRun = p.ifVersion(), p.flag("dry_run")
	if p.err != nil {
		return p.err
	}
	applied, err := c.editor.Apply(r.Context(), change)
	if err != nil {
		return err
	}
	setETag(w, applied.Version)
	return WriteJSON(w, http.StatusOK, applied)
}

func (c configRoutes) rollback(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	body, err := readJSON[protocol.Rollback](r, refuseUnknown)
	if err != nil {
		return err
	}
	return c.change(w, r, by, c.configs.Rollback(r.Context(), body.Version, by.Name))
}

func (c configRoutes) listRules(ctx context.Context, cursor string, limit int) (protocol.RuleList, error) {
	cfg, err := c.configs.Fresh(ctx)
	if err != nil {
		return protocol.RuleList{}, err
	}
	rules := append([]protocol.Rule{}, cfg.Config.Rules...)
	if cursor != "" {
		number, name, _ := strings.Cut(cursor, ":")
		priority, err := strconv.Atoi(number)
		if err != nil {
			return protocol.RuleList{}, Invalid("cursor must be the next of an earlier page")
		}
		last := protocol.Rule{Name: name, Priority: priority}
		rules = slices.DeleteFunc(rules, func(rule protocol.Rule) bool { return match.Compare(&rule, &last) <= 0 })
	}
	slices.SortFunc(rules, func(a, b protocol.Rule) int { return match.Compare(&a, &b) })
	list := protocol.RuleList{Version: cfg.Version, Rules: firstPage(rules, limit)}
	if n := len(list.Rules); n < len(rules) {
		list.Next = strconv.Itoa(rules[n-1].Priority) + ":" + rules[n-1].Name
	}
	return list, nil
}

func findRule(cfg *protocol.Config, name string) (int, error) {
	i := slices.IndexFunc(cfg.Rules, func(rule protocol.Rule) bool { return rule.Name == name })
	if i < 0 {
		return i, protocol.Errorf(protocol.CodeNotFound, "no rule is named %q", name)
	}
	return i, nil
}

func (c configRoutes) readRule(w http.ResponseWriter, r *http.Request, _ auth.Principal, name string) error {
	cfg, err := c.configs.Fresh(r.Context())
	if err != nil {
		return err
	}
	i, err := findRule(&cfg.Config, name)
	if err != nil {
		return err
	}
	return writeDocument(w, r, cfg.Version, cfg.Config.Rules[i])
}

func (c configRoutes) putRule(w http.ResponseWriter, r *http.Request, by auth.Principal, name string) error {
	body, err := ReadBody(r, protocol.MaxConfigBytes)
	if err != nil {
		return err
	}
	rule, source, err := config.ParseRule(name, body)
	if err != nil {
		return err
	}
	put := func(cfg *protocol.Config) error {
		if i, err := findRule(cfg, name); err == nil {
			cfg.Rules[i] = rule
		} else {
			cfg.Rules = append(cfg.Rules, rule)
		}
		return nil
	}
	return c.change(w, r, by, configs.Change{Note: "put rule " + name, Source: source, Edit: put})
}

func (c configRoutes) deleteRule(w http.ResponseWriter, r *http.Request, by auth.Principal, name string) error {
	remove := func(cfg *protocol.Config) error {
		i, err := findRule(cfg, name)
		if err == nil {
			cfg.Rules = slices.Delete(cfg.Rules, i, i+1)
		}
		return err
	}
	return c.change(w, r, by, configs.Change{Note: "delete rule " + name, Edit: remove})
}
