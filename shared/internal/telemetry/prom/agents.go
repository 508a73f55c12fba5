package prom

import "sync"

// maxAgents is how many agents get a label of their own. Each has up to 77 series.
const maxAgents = 200

// otherAgents is the label that the rest share. No agent can have it as its id.
const otherAgents = "(other)"

// agentLabels bounds the label agent. A label is never given back, or agents that register under ever new ids would
// still leave Prometheus with ever more series.
type agentLabels struct {
	mu  sync.Mutex
	own map[string]bool
	// onNew is called once for each id that becomes a label.
	onNew func(id string)
}

// labelOf gives an agent's label. An agent that the config declares gets its own even past the bound, so that those
// who register cannot crowd it out.
func (l *agentLabels) labelOf(id string, declared bool) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.own[id] {
		if len(l.own) >= maxAgents && !declared {
			return otherAgents
		}
		l.own[id] = true
		l.onNew(id)
	}
	return id
}
