package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const maxReroutes = 20

// Applied writes what a change of the config did or, in a dry run, would do.
func Applied(p *display.Printer, applied protocol.Applied, dryRun bool) {
	if applied.Diff != "" {
		p.Block("", applied.Diff)
		p.Blank()
	}
	for _, warning := range applied.Warnings {
		p.Linef("Warning: %s", warning)
	}
	if applied.Replay != nil {
		replay(p, *applied.Replay)
	}
	switch {
	case dryRun:
		p.Linef("Dry run: nothing was stored. The config is still at version %d.", applied.Version)
	case applied.Diff == "":
		p.Linef("No difference to show. The config is at version %d.", applied.Version)
	default:
		p.Linef("The config is now at version %d.", applied.Version)
	}
}

func replay(p *display.Printer, r protocol.Replay) {
	requests := display.Count(r.Replayed, "recent request")
	fate := "go elsewhere"
	if slices.ContainsFunc(r.Changed, func(c protocol.Reroute) bool { return c.FromPolicy != c.ToPolicy }) {
		fate = "fare differently"
	}
	switch {
	case r.Replayed == 0:
		p.Linef("There are no recent requests to replay.")
		return
	case len(r.Changed) == 0:
		p.Linef("None of %s would go elsewhere.", requests)
		return
	case len(r.Changed) == 1:
		p.Linef("This 1 of %s would %s:", requests, fate)
	default:
		p.Linef("These %d of %s would %s:", len(r.Changed), requests, fate)
	}
	// A refused request has no task. Those have a table of their own, so that no cut hides them all.
	hasTask := func(c protocol.Reroute) bool { return c.TaskID != "" }
	tasks := slices.DeleteFunc(slices.Clone(r.Changed), func(c protocol.Reroute) bool { return !hasTask(c) })
	refused := slices.DeleteFunc(slices.Clone(r.Changed), hasTask)
	reroutes(p, tasks)
	if len(refused) > 0 {
		p.Linef("Refused so far, and replayed by their text alone:")
		reroutes(p, refused)
	}
}

func reroutes(p *display.Printer, changes []protocol.Reroute) {
	if len(changes) == 0 {
		return
	}
	var rows []row
	for _, change := range changes[:min(len(changes), maxReroutes)] {
		from := change.From + nonZero(" (%s)", change.FromRule) + policyNote(change.From, change.FromPolicy)
		to := change.To + nonZero(" (%s)", change.ToRule) + policyNote(change.To, change.ToPolicy)
		rows = append(rows, row{change.TaskID, from, to, display.Clip(change.Text, noteWidth)})
	}
	p.Table(row{"TASK", "NOW", "WOULD BE", "TEXT"}, rows)
	if len(changes) > len(rows) {
		p.Linef("… and %d more; --json lists them all.", len(changes)-len(rows))
	}
	p.Blank()
}

// policyNote says what a policy does to a request, whose outcome is a target or an error code.
func policyNote(outcome, policy string) string {
	if outcome == string(protocol.CodeForbidden) {
		return nonZero(", denied by policy %s", policy)
	}
	return nonZero(", held by policy %s", policy)
}

// Rules writes each rule's traffic and health beside what it does.
func Rules(p *display.Printer, report protocol.RuleReport, rules []protocol.Rule) {
	stats := map[string]protocol.RuleStats{}
	for _, s := range report.Rules {
		stats[s.Name] = s
	}
	var rows []row
	for _, rule := range rules {
		s := stats[rule.Name]
		var latency string
		if s.Hits > 0 {
			latency = display.Millis(s.MeanLatencyMS)
		}
		rows = append(rows, row{
			rule.Name, strconv.Itoa(rule.Priority), display.Clip(action(rule), noteWidth),
			strconv.FormatInt(s.Hits, 10), display.Percent(s.HitRate), latency, ruleNotes(rule, s),
		})
	}
	p.Table(row{"RULE", "PRIORITY", "ACTION", "HITS", "HIT RATE", "LATENCY", "NOTES"}, rows)
	p.Blank()
	p.Linef("Rules are tried from the top. Hit rates are of %s.", display.Count(report.Requests, "request"))
}

func action(rule protocol.Rule) string {
	targets := []string{cmp.Or(rule.Action.Target.String(), rule.Target.String())}
	if rule.Action.Type == protocol.ActionFanout {
		targets = nil
		for _, target := range rule.Action.Targets {
			targets = append(targets, target.String())
		}
	}
	return strings.TrimSpace(string(cmp.Or(rule.Action.Type, protocol.ActionForward)) + " " + commas(targets))
}

func ruleNotes(rule protocol.Rule, s protocol.RuleStats) string {
	var found []string
	if rule.Enabled != nil && !*rule.Enabled {
		found = append(found, "disabled")
	}
	if s.Dead {
		found = append(found, "dead")
	}
	if rule.Pinned {
		found = append(found, "pinned")
	}
	if len(s.ShadowedBy) > 0 {
		found = append(found, "shadowed by "+commas(s.ShadowedBy))
	}
	return strings.Join(found, "; ")
}

// History writes config versions with their authors and diffs.
func History(p *display.Printer, versions []protocol.ConfigVersion) {
	for i, version := range versions {
		if i > 0 {
			p.Blank()
		}
		note := nonZero(": %s", version.Note)
		p.Linef("Version %d by %s at %s%s", version.Version, version.Author, display.Time(version.At), note)
		p.Block(indent, version.Diff)
	}
}
