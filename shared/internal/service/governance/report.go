package governance

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// A rule is dead if its share of the requests was below deadRate on each of the last windowDays days.
	windowDays = 10
	deadRate   = 0.001

	maxPage = 1000
)

// Report lists the rules in the order they are tried, with their traffic today and on the ten days before.
func Report(
	ctx context.Context, s store.Store, versions *configs.Store, now time.Time, cursor string, limit int,
) (protocol.RuleReport, error) {
	after, err := parseCursor(cursor)
	if err != nil {
		return protocol.RuleReport{}, err
	}
	snapshot, since, err := versions.FreshWithAges(ctx)
	if err != nil {
		return protocol.RuleReport{}, err
	}
	counts, err := readTraffic(ctx, s, dayOf(now))
	if err != nil {
		return protocol.RuleReport{}, err
	}
	var rules []*protocol.Rule
	for i := range snapshot.Config.Rules {
		rule := &snapshot.Config.Rules[i]
		if after == nil || match.Compare(rule, after) > 0 {
			rules = append(rules, rule)
		}
	}
	slices.SortFunc(rules, match.Compare)
	if limit <= 0 || limit > maxPage {
		limit = maxPage
	}
	report := protocol.RuleReport{Requests: counts.total(), Rules: []protocol.RuleStats{}}
	if len(rules) > limit {
		rules = rules[:limit]
		report.Next = cursorAfter(rules[limit-1])
	}
	shadowed := snapshot.Rules.ShadowedBy()
	for _, rule := range rules {
		stats := counts.stats(rule, since(rule.Name))
		stats.ShadowedBy = append([]string{}, shadowed[rule.Name]...)
		report.Rules = append(report.Rules, stats)
	}
	return report, nil
}

func (t *traffic) total() (requests int64) {
	for _, n := range t.requests {
		requests += n
	}
	return requests
}

// stats sums up the traffic of a rule that was last changed at since. The rule is not dead if it was changed within
// the window, or if a day of the window had no requests. Today's hits can only show that it is alive.
func (t *traffic) stats(rule *protocol.Rule, since time.Time) protocol.RuleStats {
	stats := protocol.RuleStats{Name: rule.Name, Enabled: match.Enabled(rule)}
	stats.Dead = stats.Enabled && !since.After(t.first.start()) && !slices.Contains(t.requests[:windowDays], 0)
	counters := countersOf(rule.Name)
	var totalMicros int64
	for i, requests := range t.requests {
		sums := t.counters[i][counters.bucket%partitions]
		hits, micros := sums[counters.hits], sums[counters.micros]
		rate := hitRate(hits, requests)
		stats.Days = append(stats.Days, protocol.RuleDay{
			Day: (t.first + day(i)).String(), Hits: hits, HitRate: rate, MeanLatencyMS: meanMillis(micros, hits),
		})
		stats.Hits += hits
		totalMicros += micros
		stats.Dead = stats.Dead && rate < deadRate
	}
	stats.HitRate = hitRate(stats.Hits, t.total())
	stats.MeanLatencyMS = meanMillis(totalMicros, stats.Hits)
	return stats
}

// hitRate is never above one, even if hits reached the store and their requests did not.
func hitRate(hits, requests int64) float64 { return float64(hits) / float64(max(hits, requests, 1)) }

func meanMillis(micros, hits int64) float64 { return float64(micros/max(hits, 1)) / 1000 }

// cursorAfter encodes a rule's priority and name, so that the cursor stays valid if the rule is deleted.
func cursorAfter(rule *protocol.Rule) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", rule.Priority, rule.Name))
}

func parseCursor(cursor string) (*protocol.Rule, error) {
	if cursor == "" {
		return nil, nil
	}
	text, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	number, name, _ := strings.Cut(string(text), " ")
	priority, err := strconv.Atoi(number)
	if decodeErr != nil || err != nil {
		return nil, protocol.Errorf(protocol.CodeInvalidParams, "cursor is not the next of an earlier page")
	}
	return &protocol.Rule{Name: name, Priority: priority}, nil
}
