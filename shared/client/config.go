package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Current stands for the newest version in Config and ConfigYAML.
const Current int64 = 0

// WriteOption changes how the config or a rule is written.
type WriteOption func(*request)

// IfVersion makes the write fail with CONFLICT unless the config is still at that version.
func IfVersion(version int64) WriteOption {
	return func(r *request) { r.ifMatch = `"` + strconv.FormatInt(version, 10) + `"` }
}

// DryRun stores nothing. The answer has the diff, and the recent requests that would go elsewhere.
func DryRun() WriteOption {
	return func(r *request) { r.query = url.Values{"dry_run": {"true"}} }
}

// Config reads a version of the config, or the Current one. Header values come redacted.
func (c *Client) Config(ctx context.Context, version int64) (protocol.Config, error) {
	return call[protocol.Config](ctx, c, getConfig(version))
}

// ConfigYAML is Config as a YAML document.
func (c *Client) ConfigYAML(ctx context.Context, version int64) ([]byte, error) {
	req := getConfig(version)
	req.accept = mediaYAML
	res, err := c.do(ctx, req)
	if err != nil {
		return nil, err
	}
	return res.body, nil
}

func getConfig(version int64) request {
	if version == Current {
		return get("/config", nil)
	}
	return get("/config", url.Values{"version": {strconv.FormatInt(version, 10)}})
}

// PutConfig replaces the whole config with a JSON or YAML document. Errors name the document's lines.
func (c *Client) PutConfig(ctx context.Context, document []byte, opts ...WriteOption) (protocol.Applied, error) {
	return c.write(ctx, request{method: http.MethodPut, path: "/config", document: document}, opts)
}

// ConfigVersions lists the config's history, newest first.
func (c *Client) ConfigVersions(ctx context.Context) iter.Seq2[protocol.ConfigVersion, error] {
	split := func(p protocol.ConfigVersionList) ([]protocol.ConfigVersion, string) { return p.Versions, p.Next }
	return list(ctx, c, "/config/versions", nil, split)
}

// Rollback stores an earlier version again, as the newest.
func (c *Client) Rollback(ctx context.Context, version int64, opts ...WriteOption) (protocol.Applied, error) {
	return c.write(ctx, post("/config/rollback", protocol.Rollback{Version: version}), opts)
}

// Rules lists the rules in the order in which they are tried.
func (c *Client) Rules(ctx context.Context) iter.Seq2[protocol.Rule, error] {
	return list(ctx, c, "/rules", nil, func(p protocol.RuleList) ([]protocol.Rule, string) { return p.Rules, p.Next })
}

// Rule reads one rule.
func (c *Client) Rule(ctx context.Context, name string) (protocol.Rule, error) {
	return call[protocol.Rule](ctx, c, get(rulePath(name), nil))
}

// PutRule adds a rule, or replaces the one of the same name.
func (c *Client) PutRule(ctx context.Context, rule protocol.Rule, opts ...WriteOption) (protocol.Applied, error) {
	return c.write(ctx, request{method: http.MethodPut, path: rulePath(rule.Name), value: rule}, opts)
}

// DeleteRule removes a rule.
func (c *Client) DeleteRule(ctx context.Context, name string, opts ...WriteOption) (protocol.Applied, error) {
	return c.write(ctx, request{method: http.MethodDelete, path: rulePath(name)}, opts)
}

func (c *Client) write(ctx context.Context, req request, opts []WriteOption) (protocol.Applied, error) {
	for _, opt := range opts {
		opt(&req)
	}
	return call[protocol.Applied](ctx, c, req)
}

func rulePath(name string) string { return "/rules/" + url.PathEscape(name) }
