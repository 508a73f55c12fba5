package protocol

import "time"

// Applied answers PUT /config, POST /config/rollback, and PUT and DELETE /rules/{name}.
// With ?dry_run=true nothing is stored, Version is the current one and Replay is set.
type Applied struct {
	Version int64 `json:"version"`
	// Diff is a unified diff against the previous version, as YAML.
	Diff     string   `json:"diff,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Replay   *Replay  `json:"replay,omitempty"`
}

// Replay compares where recent requests go under the current config and under a proposed one.
type Replay struct {
	Replayed int       `json:"replayed"`
	Changed  []Reroute `json:"changed"`
}

// Reroute is a request that would go elsewhere, or meet another policy. From and To are targets, or error codes.
type Reroute struct {
	// TaskID is empty for a request that was refused, which has no task.
	TaskID   string `json:"task_id"`
	Text     string `json:"text,omitempty"`
	From     string `json:"from"`
	FromRule string `json:"from_rule,omitempty"`
	To       string `json:"to"`
	ToRule   string `json:"to_rule,omitempty"`
	// FromPolicy and ToPolicy name the policy that denies the request or, beside a target, holds it for approval.
	FromPolicy string `json:"from_policy,omitempty"`
	ToPolicy   string `json:"to_policy,omitempty"`
}

// Rollback is the body of POST /config/rollback.
type Rollback struct {
	Version int64 `json:"version"`
}

// ConfigVersion is one entry of the config's history.
type ConfigVersion struct {
	Version int64     `json:"version"`
	Author  string    `json:"author"`
	At      time.Time `json:"at"`
	Note    string    `json:"note,omitempty"`
	Diff    string    `json:"diff,omitempty"`
}

// ConfigVersionList answers GET /config/versions, newest first.
type ConfigVersionList struct {
	Versions []ConfigVersion `json:"versions"`
	Next     string          `json:"next,omitempty"`
}

// RuleList answers GET /rules, in the order in which rules are tried.
type RuleList struct {
	Version int64  `json:"version"`
	Rules   []Rule `json:"rules"`
	Next    string `json:"next,omitempty"`
}

// RuleReport answers GET /reports/rules.
type RuleReport struct {
	// Requests counts all requests in the report's window.
	Requests int64       `json:"requests"`
	Rules    []RuleStats `json:"rules"`
	Next     string      `json:"next,omitempty"`
}

// RuleStats is one rule's traffic and health.
type RuleStats struct {
	Name          string    `json:"name"`
	Enabled       bool      `json:"enabled"`
	Hits          int64     `json:"hits"`
	HitRate       float64   `json:"hit_rate"`
	MeanLatencyMS float64   `json:"mean_latency_ms"`
	Dead          bool      `json:"dead"`
	ShadowedBy    []string  `json:"shadowed_by"`
	Days          []RuleDay `json:"days"`
}

// RuleDay is a rule's traffic on one UTC day, written 2006-01-02. Days come oldest first.
type RuleDay struct {
	Day           string  `json:"day"`
	Hits          int64   `json:"hits"`
	HitRate       float64 `json:"hit_rate"`
	MeanLatencyMS float64 `json:"mean_latency_ms"`
}
