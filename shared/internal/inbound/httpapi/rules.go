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

func (c configRoutes) listRules(ctx context.Context, cursor string, limit int) (protocol.RuleList, error) {
	cfg, err := c.configs.Fresh(ctx)
	if err != nil {
		return protocol.RuleList{}, err
	}
	rules := append([]protocol.Rule{}, cfg.Config.Rules...)
	if cursor != "" {
		priority, name, _ := strings.Cut(cursor, ":")
		last := protocol.Rule{Name: name}
		if last.Priority, err = strconv.Atoi(priority); err != nil {
			return protocol.RuleList{}, invalid("cursor must be the next of an earlier page")
		}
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
	rule, warnings, err := config.ParseRule(name, body)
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
	return c.change(w, r, warnings, configs.Change{Author: by.Name, Note: "put rule " + name, Edit: put})
}

func (c configRoutes) deleteRule(w http.ResponseWriter, r *http.Request, by auth.Principal, name string) error {
	remove := func(cfg *protocol.Config) error {
		i, err := findRule(cfg, name)
		if err == nil {
			cfg.Rules = slices.Delete(cfg.Rules, i, i+1)
		}
		return err
	}
	return c.change(w, r, nil, configs.Change{Author: by.Name, Note: "delete rule " + name, Edit: remove})
}
