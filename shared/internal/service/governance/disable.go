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

var lastCheckKey = store.Key{Partition: "governance", Sort: "judged"}

// lastCheck records the last day on which AutoDisable checked the rules.
type lastCheck struct {
	Day day `json:"day"`
}

// AutoDisable disables the dead rules that are not pinned, in one new config version, and returns their names. It
// does nothing unless router.auto_disable is on. It checks once a day, and any other call costs one small read.
func AutoDisable(ctx context.Context, s store.Store, versions *configs.Store, now time.Time) ([]string, error) {
	snapshot, err := versions.Current(ctx)
	if err != nil || !snapshot.Config.Router.AutoDisable {
		return nil, err
	}
	today := dayOf(now)
	last, version, err := store.Load[lastCheck](ctx, s, lastCheckKey)
	if err != nil || last.Day >= today {
		return nil, err
	}
	disabled, err := disableDead(ctx, s, versions, today)
	if protocol.CodeOf(err) == protocol.CodeConflict {
		return nil, nil // The config has changed in the meantime. The next sweep checks the new one.
	}
	if err != nil {
		return nil, err
	}
	err = store.Save(ctx, s, store.Record{Key: lastCheckKey, Version: version}, lastCheck{today})
	if store.IsConflict(err) {
		return disabled, nil // Another instance has recorded the check.
	}
	return disabled, err
}

func disableDead(ctx context.Context, s store.Store, versions *configs.Store, today day) ([]string, error) {
	snapshot, since, err := versions.FreshWithAges(ctx)
	if err != nil || !snapshot.Config.Router.AutoDisable {
		return nil, err
	}
	counts, err := readTraffic(ctx, s, today)
	if err != nil {
		return nil, err
	}
	var dead []string
	for _, rule := range snapshot.Config.Rules {
		if !rule.Pinned && counts.stats(&rule, since(rule.Name)).Dead {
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
