package governance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var judgedKey = store.Key{Partition: "governance", Sort: "judged"}

// judged is the last day on which the rules were judged.
type judged struct {
	Day day `json:"day"`
}

// AutoDisable disables the dead rules that are not pinned, in one new version, if router.auto_disable
// is on. It judges once a day: any other call costs one small read, or none when it is off.
func AutoDisable(ctx context.Context, s store.Store, versions *configs.Store, now time.Time) (disabled []string, err error) {
	snapshot, err := versions.Current(ctx)
	if err != nil || !snapshot.Config.Router.AutoDisable {
		return nil, err
	}
	today := dayOf(now)
	last, version, err := store.Load[judged](ctx, s, judgedKey)
	if err != nil || last.Day >= today {
		return nil, err
	}
	disabled, err = disableDead(ctx, s, versions, today)
	if protocol.CodeOf(err) == protocol.CodeConflict {
		return nil, nil // the config changed meanwhile; the next sweep judges the new one
	}
	if err != nil {
		return nil, err
	}
	if err := store.Save(ctx, s, store.Record{Key: judgedKey, Version: version}, judged{today}); !store.IsConflict(err) {
		return disabled, err
	}
	return disabled, nil
}

func disableDead(ctx context.Context, s store.Store, versions *configs.Store, today day) ([]string, error) {
	snapshot, since, err := versions.FreshWithAges(ctx)
	if err != nil || !snapshot.Config.Router.AutoDisable {
		return nil, err
	}
	seen, err := readTraffic(ctx, s, today)
	if err != nil {
		return nil, err
	}
	var dead []string
	for _, rule := range snapshot.Config.Rules {
		if !rule.Pinned && seen.stats(&rule, since(rule.Name)).Dead {
			dead = append(dead, rule.Name)
		}
	}
	if len(dead) == 0 {
		return nil, nil
	}
	slices.Sort(dead)
	_, _, err = versions.Apply(ctx, configs.Change{
		Author:    "auto_disable",
		Note:      fmt.Sprintf("disabled dead rules (%d): %.300s", len(dead), strings.Join(dead, ", ")),
		IfVersion: &snapshot.Version,
		Edit: func(cfg *protocol.Config) error {
			for i := range cfg.Rules {
				if _, found := slices.BinarySearch(dead, cfg.Rules[i].Name); found {
					cfg.Rules[i].Enabled = new(false)
				}
			}
			return nil
		},
	})
	return dead, err
}
