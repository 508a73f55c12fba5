package configs

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// allows reports whether a change's author has a permission. The router itself has them all.
func (c Change) allows(permission auth.Permission) bool { return c.By == nil || c.By.May(permission) }

// checkAuthority keeps the settings that say who is who for admins. With them, a deployer could give itself any role,
// or send under any name.
func (c Change) checkAuthority(old, next protocol.Config) error {
	var setting string
	switch {
	case c.allows(auth.Administer):
		return nil
	case !bytes.Equal(jsontext.Raw(old.Auth), jsontext.Raw(next.Auth)):
		setting = "auth"
	case !maps.EqualFunc(old.Router.Producers, next.Router.Producers, slices.Equal):
		setting = "router.producers"
	default:
		return nil
	}
	return protocol.Errorf(protocol.CodeForbidden,
		"this would change %s, which only an admin may do; %q has the role %s. Leave %[1]s as GET /config gives it",
		setting, c.By.Name, c.By.Role)
}

// record adds a new version to the audit log, unless it is the same as the one before.
func (s *Store) record(ctx context.Context, change Change, old, next protocol.Config) {
	changed := changedSections(old, next)
	if len(changed) == 0 {
		return
	}
	detail := "changed " + strings.Join(changed, ", ")
	if change.Note != "" {
		detail = change.Note + "; " + detail
	}
	action := cmp.Or(change.action, "config.apply")
	s.audit.Record(ctx, change.actor(), action, fmt.Sprint("version ", next.Version), detail)
}

// actor is the author as the audit log names it. No key or agent can take the router's names, since they hold a colon.
func (c Change) actor() string {
	if c.By == nil {
		return "router:" + c.Author
	}
	return c.Author
}

// changedSections names the top-level keys that differ.
func changedSections(old, next protocol.Config) []string {
	old.Version = next.Version
	before, after := gjson.ParseBytes(jsontext.Raw(old)).Map(), gjson.ParseBytes(jsontext.Raw(next)).Map()
	either := maps.Clone(before)
	maps.Copy(either, after)
	unchanged := func(name string) bool { return before[name].Raw == after[name].Raw }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), unchanged)
}
