package taskstore

import (
	"context"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// parkedForAny holds the tasks that more than one name could serve: those with fallbacks or labels.
var parkedForAny = store.Listing{Index: store.IndexWaiting, Name: "for/*"}

func parkedFor(target protocol.Target) store.Listing {
	return store.Listing{Index: store.IndexWaiting, Name: "for/" + target.String()}
}

// A parked task's sort key says who could serve it, so that an agent finds its tasks without reading any other:
//
//	<creation>/<priority>/<the agent in whose line it stands>/<target>/<target>…
//
// A target is the digests of what an agent must be or have, joined by dots. A key that names no target fits every
// agent that reads its listing.
const (
	partSeparator  = "/"
	traitSeparator = "."
	maxTargetBytes = 800
)

func trait(parts ...string) string { return task.Digest(parts...)[:8] }

func traitsOf(target protocol.Target) (traits []string) {
	switch {
	case target.Agent != "":
		return []string{trait(target.Agent)}
	case target.Role != "":
		return []string{trait(task.CapabilityLabel, target.Role)}
	}
	for key, value := range target.Labels {
		traits = append(traits, trait(key, value))
	}
	slices.Sort(traits)
	return traits
}

func targetKeys(targets []protocol.Target) (keys []string) {
	for _, target := range targets {
		keys = append(keys, strings.Join(traitsOf(target), traitSeparator))
	}
	return keys
}

// parkedPosition gives a parked task's position. A task that stands in the line of its only possible agent needs none.
func parkedPosition(t *task.Task, created string) (store.Position, bool) {
	action := t.Step().Action
	sort := strings.Join([]string{created, string(t.Message().Priority), trait(t.Permit)}, partSeparator)
	if len(action.Fallback)+len(action.Target.Labels) == 0 {
		inItsOnlyLine := t.Permit != "" && t.Permit == action.Target.Agent
		return store.Position{Listing: parkedFor(action.Target), Sort: sort}, !inItsOnlyLine
	}
	if joined := strings.Join(targetKeys(t.Step().Targets()), partSeparator); len(joined) <= maxTargetBytes {
		sort += partSeparator + joined
	}
	return store.Position{Listing: parkedForAny, Sort: sort}, true
}

// FirstParked is a cursor before every parked task.
const FirstParked = "0"

// ParkedTask is what it takes to wake a parked task.
type ParkedTask struct {
	ID       string
	Priority protocol.Priority
}

// ParkedPage is some of the parked tasks that an agent could serve, oldest first. It may be stale.
type ParkedPage struct {
	// InLine stand in the agent's own line, and could go to another agent too.
	InLine []ParkedTask
	// Elsewhere stand in another agent's line, or in none.
	Elsewhere []ParkedTask
	// Later are more like Elsewhere, from listings that were read past Next. The next page has them again.
	Later []ParkedTask
	// Next is the cursor for the next page, or empty after the last.
	Next string
}

// Parked finds the parked tasks that an agent could serve.
type Parked struct{ Tasks *Store }

// For reads up to limit entries after the cursor from each listing that the agent could serve.
func (p Parked) For(ctx context.Context, agent *protocol.Registration, after string, limit int) (ParkedPage, error) {
	listings := []store.Listing{parkedForAny, parkedFor(protocol.Target{Agent: agent.ID})}
	for _, capability := range agent.Capabilities {
		listings = append(listings, parkedFor(protocol.Target{Role: capability}))
	}
	var page ParkedPage
	var entries Entries
	for _, listing := range listings {
		listed, err := p.Tasks.List(ctx, listing, store.Range{Above: after, Limit: limit})
		if err != nil {
			return page, err
		}
		entries = append(entries, listed...)
		// The page ends where the first listing that has more does.
		if len(listed) == limit && (page.Next == "" || listed[limit-1].sort < page.Next) {
			page.Next = listed[limit-1].sort
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.sort, b.sort) })
	has := traitsOfAgent(agent)
	for _, entry := range entries {
		priority, line, targets := readParkedKey(entry.sort)
		parked := ParkedTask{ID: entry.ID, Priority: priority}
		inLine := line == trait(agent.ID)
		fits := !inLine && (len(targets) == 0 || slices.ContainsFunc(targets, has.fits))
		onThisPage := page.Next == "" || entry.sort <= page.Next
		switch {
		case inLine && onThisPage:
			page.InLine = append(page.InLine, parked)
		case fits && onThisPage:
			page.Elsewhere = append(page.Elsewhere, parked)
		case fits:
			page.Later = append(page.Later, parked)
		}
	}
	return page, nil
}

func readParkedKey(sort string) (priority protocol.Priority, line string, targets []string) {
	parts := strings.Split(sort, partSeparator)
	if len(parts) < 3 {
		return protocol.PriorityNormal, "", nil // The first release wrote the creation alone.
	}
	return protocol.Priority(parts[1]), parts[2], parts[3:]
}

type traitSet map[string]bool

func traitsOfAgent(agent *protocol.Registration) traitSet {
	has := traitSet{trait(agent.ID): true}
	for _, capability := range agent.Capabilities {
		has[trait(task.CapabilityLabel, capability)] = true
	}
	for key, value := range agent.Labels {
		has[trait(key, value)] = true
	}
	return has
}

func (has traitSet) fits(target string) bool {
	lacks := func(trait string) bool { return !has[trait] }
	return !slices.ContainsFunc(strings.Split(target, traitSeparator), lacks)
}
