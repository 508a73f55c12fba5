package unrouted

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const reportLength = 1000

// Report lists the newest phrases, without those that have been taught since they were last seen.
func (l *Log) Report(ctx context.Context) (protocol.UnroutedReport, error) {
	report := protocol.UnroutedReport{Phrases: []protocol.UnroutedPhrase{}}
	cfg, err := l.configs.Fresh(ctx)
	if err != nil {
		return report, err
	}
	if err := l.Flush(ctx); err != nil {
		return report, err
	}
	entries, err := l.readSlots(ctx)
	if err != nil {
		return report, err
	}
	phrases := tally{}
	phrases.add(seenAfter(entries, l.now().Add(-cfg.Settings.TaskRetention))...)
	dropTaught(phrases, cfg)
	for _, e := range phrases.newest(reportLength) {
		report.Phrases = append(report.Phrases, protocol.UnroutedPhrase{
			Text: e.Text, Count: e.Count, LastSeen: e.LastSeen, Closest: append([]protocol.IntentScore{}, e.Closest...),
		})
	}
	return report, nil
}

// dropTaught removes the phrases that are examples in the config. One that found no route under this very version
// stays, because teaching has not helped it: perhaps no agent serves its intent.
func dropTaught(phrases tally, cfg *config.Snapshot) {
	for _, intent := range cfg.Config.Intents {
		for _, example := range intent.Examples {
			key := Key(example)
			if phrases[key].ConfigVersion != cfg.Version {
				delete(phrases, key)
			}
		}
	}
}
