package configs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const maxShadowWarnings = 20

// Change is a request for a new version.
type Change struct {
	Author, Note string
	// IfVersion, if set, must be the newest version, or the change gets CONFLICT.
	IfVersion *int64
	// DryRun checks and compiles the change, and stores nothing.
	DryRun bool
	// Edit changes a private copy of the newest config. It runs again after a lost race.
	Edit func(*protocol.Config) error
}

// Apply makes a new version, which this instance routes by at once. The snapshot is that of the
// changed config, in a dry run too. The warnings include those of config.Validate.
func (s *Store) Apply(ctx context.Context, change Change) (protocol.Applied, *config.Snapshot, error) {
	return s.apply(ctx, change, "")
}

// ApplyFile applies a config file unless it says the same as the last file applied, so that a
// restart does not undo what the API has changed since. It reports whether it made a version.
func (s *Store) ApplyFile(ctx context.Context, src []byte, author string) (protocol.Applied, bool, error) {
	cfg, warnings, err := config.Parse(src)
	if err != nil {
		return protocol.Applied{}, false, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(jsontext.Raw(cfg)))
	applied, _, err := s.apply(ctx, Change{Author: author, Note: "config file", Edit: replaceWith(cfg)}, digest)
	if errors.Is(err, store.ErrUnchanged) {
		applied.Warnings = warnings
		return applied, false, nil
	}
	if err != nil {
		return protocol.Applied{}, false, err
	}
	applied.Warnings = append(slices.DeleteFunc(warnings, func(w string) bool { return slices.Contains(applied.Warnings, w) }), applied.Warnings...)
	return applied, true, nil
}

func replaceWith(cfg protocol.Config) func(*protocol.Config) error {
	return func(current *protocol.Config) error {
		*current = cfg
		return nil
	}
}

// apply returns store.ErrUnchanged, with the newest version, if file is the digest last applied.
func (s *Store) apply(ctx context.Context, change Change, file string) (protocol.Applied, *config.Snapshot, error) {
	if err := s.writing.Acquire(ctx, 1); err != nil {
		return protocol.Applied{}, nil, err
	}
	defer s.writing.Release(1)
	for {
		applied, snapshot, err := s.attempt(ctx, change, file)
		if !store.IsConflict(err) {
			return applied, snapshot, err
		}
		if err := ctx.Err(); err != nil {
			return protocol.Applied{}, nil, err
		}
	}
}

func (s *Store) attempt(ctx context.Context, change Change, file string) (protocol.Applied, *config.Snapshot, error) {
	base, err := s.refresh(ctx, loadTimeout)
	if err != nil {
		return protocol.Applied{}, nil, err
	}
	applied := protocol.Applied{Version: base.entry.Version}
	if change.IfVersion != nil && *change.IfVersion != applied.Version {
		return applied, nil, protocol.Errorf(protocol.CodeConflict,
			"the config is at version %d, not %d: read it again and redo the change", applied.Version, *change.IfVersion)
	}
	if file != "" && file == base.entry.File {
		return applied, nil, store.ErrUnchanged
	}
	old := base.snapshot.Config
	cfg, warnings, err := edited(old, change.Edit)
	if err != nil {
		return applied, nil, err
	}
	if s.Vet != nil {
		more, err := s.Vet(ctx, old, &cfg)
		if warnings = append(warnings, more...); err != nil {
			return applied, nil, err
		}
	}
	if applied.Diff, err = diff(old, cfg); err != nil {
		return applied, nil, err
	}
	if !change.DryRun {
		applied.Version++
	}
	cfg.Version = applied.Version
	snapshot, err := config.Compile(cfg)
	if err != nil {
		return applied, nil, err
	}
	applied.Warnings = slices.Concat(warnings, shadowWarnings(snapshot.Rules))
	if change.DryRun {
		return applied, snapshot, nil
	}
	now := s.now()
	next := entry{Version: cfg.Version, Author: change.Author, At: now.UTC(), Note: change.Note, File: base.entry.File}
	if file != "" {
		next.File = file
	}
	since := rulesSince(base, cfg.Rules, now)
	if err := s.commit(ctx, &next, body{cfg, since}, applied.Diff); err != nil {
		return protocol.Applied{}, nil, fmt.Errorf("write config version %d: %w", next.Version, err)
	}
	s.install(base, &cached{next, snapshot, since, now.Add(cacheFor)})
	s.log.InfoContext(ctx, "config changed", "version", next.Version, "author", next.Author, "note", next.Note)
	return applied, snapshot, nil
}

// edited returns a valid config that shares no memory with old or with what edit put in, and is
// exactly what other instances will read from the store.
func edited(old protocol.Config, edit func(*protocol.Config) error) (cfg protocol.Config, warnings []string, err error) {
	if cfg, err = clone(old); err != nil {
		return cfg, nil, err
	}
	if err = edit(&cfg); err != nil {
		return cfg, nil, err
	}
	if cfg, err = clone(cfg); err != nil {
		return cfg, nil, err
	}
	if warnings, err = config.Validate(&cfg); err != nil {
		return cfg, nil, err
	}
	return cfg, warnings, restoreSecrets(&cfg, old)
}

func clone(cfg protocol.Config) (copied protocol.Config, err error) {
	text, err := jsontext.Marshal(cfg)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	if err != nil {
		return copied, protocol.Errorf(protocol.CodeInvalidConfig, "the config cannot be written as JSON: %v", err)
	}
	return copied, nil
}

func rulesSince(base *cached, rules []protocol.Rule, now time.Time) map[string]int64 {
	before := map[string][]byte{}
	for _, rule := range base.snapshot.Config.Rules {
		before[rule.Name] = jsontext.Raw(rule)
	}
	since := make(map[string]int64, len(rules))
	for _, rule := range rules {
		switch {
		case !match.Enabled(&rule):
		case bytes.Equal(before[rule.Name], jsontext.Raw(rule)):
			since[rule.Name] = base.since[rule.Name]
		default:
			since[rule.Name] = now.Unix()
		}
	}
	return since
}

func shadowWarnings(rules *match.Index) []string {
	shadowed := rules.ShadowedBy()
	var warnings []string
	for i, name := range slices.Sorted(maps.Keys(shadowed)) {
		if i == maxShadowWarnings {
			return append(warnings, fmt.Sprintf("%d more rules are shadowed; the rule report lists them", len(shadowed)-i))
		}
		warnings = append(warnings, fmt.Sprintf("rule %q can never win: it is shadowed by %s", name, strings.Join(shadowed[name], ", ")))
	}
	return warnings
}
