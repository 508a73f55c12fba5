package agents

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type label struct{ key, value string }

// index finds agents by what they offer. It is rebuilt when a registration or the config changes.
type index struct {
	config       *config.Snapshot
	all          []string
	byCapability map[string][]string
	byLabel      map[label][]string
	examples     int
}

func (d *Directory) indexFor(ctx context.Context, cfg *config.Snapshot, fresh Freshness) (*index, error) {
	d.mu.RLock()
	size := len(d.known)
	d.mu.RUnlock()
	maxAge := cacheTime
	if fresh {
		// Each refusal asks for a fresh look. With thousands of agents, many refusals must not cause as many scans.
		maxAge = time.Duration(size/100) * 20 * time.Millisecond
	}
	if err := d.list(ctx, maxAge); err != nil {
		return nil, err
	}
	d.mu.RLock()
	idx := d.index
	d.mu.RUnlock()
	if idx != nil && idx.config == cfg {
		return idx, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.index == nil || d.index.config != cfg {
		d.index = buildIndex(cfg, d.known)
	}
	return d.index, nil
}

func buildIndex(cfg *config.Snapshot, known map[string]*entry) *index {
	idx := &index{config: cfg, byCapability: map[string][]string{}, byLabel: map[label][]string{}}
	ids := slices.AppendSeq(slices.Collect(maps.Keys(known)), maps.Keys(cfg.Agents))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		p := &profile{}
		if e := known[id]; e != nil {
			p = e.profile
		}
		agent := p.resolve(cfg, id).registration
		if agent == nil {
			continue
		}
		idx.all = append(idx.all, id)
		idx.examples += countExamples(agent)
		for _, capability := range agent.Capabilities {
			idx.byCapability[capability] = append(idx.byCapability[capability], id)
			idx.add(label{"capability", capability}, id)
		}
		for key, value := range agent.Labels {
			idx.add(label{key, value}, id)
		}
	}
	return idx
}

func (idx *index) add(l label, id string) {
	if ids := idx.byLabel[l]; len(ids) == 0 || ids[len(ids)-1] != id {
		idx.byLabel[l] = append(ids, id)
	}
}

func countExamples(agent *protocol.Registration) (n int) {
	for _, phrases := range agent.Examples {
		n += len(phrases)
	}
	return n
}
