package client

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// UsageQuery says what a usage report covers. The zero value asks for the last 30 days, by agent.
type UsageQuery struct {
	By           protocol.UsageGrouping
	Since, Until time.Time
	// Limit is the most rows to read. Zero leaves that to the router.
	Limit int
}

// UsageReport reads the tokens and cost of each agent, sender or end user, costliest first.
func (c *Client) UsageReport(ctx context.Context, q UsageQuery) (protocol.UsageReport, error) {
	query := queryOf(map[string]string{"by": string(q.By), "since": timestamp(q.Since), "until": timestamp(q.Until)})
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	return call[protocol.UsageReport](ctx, c, get("/reports/usage", query))
}

// AuditFilter narrows AuditLog. Empty fields match everything.
type AuditFilter struct {
	Actor  string
	Action string
	Target string
}

// AuditLog lists who did what, newest first.
func (c *Client) AuditLog(ctx context.Context, filter AuditFilter) iter.Seq2[protocol.AuditEntry, error] {
	query := map[string]string{"actor": filter.Actor, "action": filter.Action, "target": filter.Target}
	split := func(p protocol.AuditLog) ([]protocol.AuditEntry, string) { return p.Entries, p.Next }
	return list(ctx, c, "/audit", query, split)
}

// timestamp gives "" for the zero time.
func timestamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano)
}
