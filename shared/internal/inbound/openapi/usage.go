package openapi

import "github.com/agent-reach/agent-reach/shared/protocol"

func usageGroup() group {
	return group{tag: "usage", routes: []route{{
		pattern: "GET /reports/usage", id: "reportUsage",
		summary: "Report the tokens and cost of finished tasks, costliest first",
		gives:   ok[protocol.UsageReport](),
		params: []parameter{
			query[protocol.UsageGrouping]("by", "By default agent"),
			query[string]("since", "An RFC 3339 time, or a date; by default 30 days before until"),
			query[string]("until", "The first moment that does not count; by default now"),
			query[int]("limit", "The most rows, from 1"),
		},
	}}}
}
