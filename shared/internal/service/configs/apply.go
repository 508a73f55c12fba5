package configs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Change is a request for a new version.
type Change struct {
	Author, Note string
	// By is who asks for the change through the API. It is nil for the router's own changes.
	By *auth.Principal
	// IfVersion, if set, must be the newest version, or the change gets CONFLICT.
	IfVersion *int64
	// DryRun checks and compiles the change, and stores nothing.
	DryRun bool
	// Edit changes a private copy of the newest config. It runs again if another writer was faster.
	Edit func(*protocol.Config) error
	// Source, if not nil, is what the author wrote. The warnings are about that.
	Source *config.Source
	// fileDigest is set by ApplyFile. If it is that of the last file applied, Apply returns store.ErrUnchanged.
	fileDigest string
	// action is the audit log's word for the change, if that is not config.apply.
	action string
}

// Apply stores a new version, and this instance routes by it at once. It returns the snapshot of the changed config,
// even in a dry run.
func (s *Store) Apply(ctx context.Context, change Change) (protocol.Applied, *config.Snapshot, error) {
	if err := s.writing.Acquire(ctx, 1); err != nil {
		return protocol.Applied{}, nil, err
	}
	defer s.writing.Release(1)
	for {
		applied, snapshot, err := s.attempt(ctx, change)
		if !store.IsConflict(err) {
			return applied, snapshot, err
		}
		if err := ctx.Err(); err != nil {
			return protocol.Applied{}, nil, err
		}
	}
}

// ApplyFile applies a config file, unless it has the same content as the last file that was applied. That way a
// restart does not undo changes made through the API. It reports whether it made a new version.
func (s *Store) ApplyFile(ctx context.Context, src []byte, author string) (protocol.Applied, bool, error) {
	cfg, source, err := config.Parse(src)
	if err != nil {
		return protocol.Applied{}, false, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(jsontext.Raw(cfg)))
	change := Replacement(cfg, source)
	change.Author, change.Note, change.fileDigest = author, "config file", digest
	applied, _, err := s.Apply(ctx, change)
	if errors.Is(err, store.ErrUnchanged) {
		applied.Warnings = source.Warnings
		return applied, false, nil
	}
	if err != nil {
		return protocol.Applied{}, false, err
	}
	return applied, true, nil
}

// Replacement returns the change that puts a config from config.Parse in the place of the whole present one.
func Replacement(cfg protocol.Config, source *config.Source) Change {
	return Change{Source: source, Edit: func(current *protocol.Config) error {
		next, err := clone(cfg) // The edit may run again.
		if err == nil {
			err = source.RefuseVariables(&next, current)
		}
		*current = next
		return err
	}}
}

// attempt tries a change once. It returns a *store.Conflict if another writer took the version number.
func (s *Store) attempt(ctx context.Context, change Change) (protocol.Applied, *config.Snapshot, error) {
	base, err := s.refresh(ctx, loadTimeout)
	if err != nil {
		return protocol.Applied{}, nil, err
	}
	applied := protocol.Applied{Version: base.entry.Version}
	if change.IfVersion != nil && *change.IfVersion != applied.Version {
		return applied, nil, protocol.Errorf(protocol.CodeConflict,
			"the config is at version %d, not %d: read it again and redo the change",
			applied.Version, *change.IfVersion)
	}
	if change.fileDigest != "" && change.fileDigest == base.entry.File {
		return applied, nil, store.ErrUnchanged
	}
	old := base.snapshot.Config
	cfg, err := applyEdit(base.snapshot, change.Edit)
	if err != nil {
		return applied, nil, err
	}
	if err := change.checkAuthority(old, cfg); err != nil {
		return applied, nil, err
	}
	var inspected []string
	if s.Inspector != nil {
		inspected, err = s.Inspector.InspectConfig(ctx, old, &cfg)
		if err != nil {
			return applied, nil, err
		}
	}
	applied.Diff, err = diff(old, cfg)
	if err != nil {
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
	warnings, err := s.review(ctx, change, base.snapshot, snapshot)
	if err != nil {
		return applied, nil, err
	}
	applied.Warnings = slices.Concat(warnings, inspected)
	if change.DryRun {
		return applied, snapshot, nil
	}
	now := s.now()
	file := cmp.Or(change.fileDigest, base.entry.File)
	next := entry{Version: cfg.Version, Author: change.Author, At: now.UTC(), Note: change.Note, File: file}
	since := rulesSince(base, cfg.Rules, now)
	if err := s.commit(ctx, &next, body{cfg, since}, applied.Diff); err != nil {
		return protocol.Applied{}, nil, fmt.Errorf("write config version %d: %w", next.Version, err)
	}
	s.install(base, &cached{next, snapshot, since, now.Add(cacheFor)})
	s.log.InfoContext(ctx, "config changed", "version", next.Version, "author", next.Author, "note", next.Note)
	s.record(ctx, change, old, cfg)
	s.keepCopy(ctx, next, body{cfg, since})
	return applied, snapshot, nil
}

// applyEdit returns the edited and validated config. The config is copied through JSON, so it shares no memory
// with old or with what edit put in, and is exactly what other instances will read from the store.
func applyEdit(old *config.Snapshot, edit func(*protocol.Config) error) (protocol.Config, error) {
	cfg, err := clone(old.Config)
	if err != nil {
		return cfg, err
	}
	if err := edit(&cfg); err != nil {
		return cfg, err
	}
	cfg, err = clone(cfg)
	if err != nil {
		return cfg, err
	}
	if err := config.Normalize(&cfg); err != nil {
		return cfg, err
	}
	return cfg, restoreSecrets(&cfg, old)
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

// rulesSince returns, for each enabled rule, the Unix time at which it was last changed.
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
