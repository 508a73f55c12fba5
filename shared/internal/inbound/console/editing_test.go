//go:build browser

package console_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// These choose calls for a network. A review has a query, and a save has none.
const (
	saves       = `^(PUT|DELETE|POST) [^?]*/(config|rules/[^?]*|rollback|examples)$`
	reviews     = `dry_run=true`
	historyRead = `GET .*/config/versions`
)

// whileCustomersAsk sends requests to the agent "orders" until the test ends.
func (s *site) whileCustomersAsk() {
	ctx, stop := context.WithCancel(s.t.Context())
	var sender sync.WaitGroup
	sender.Go(func() {
		for ctx.Err() == nil {
			_, _ = s.Send(ctx, protocol.Envelope{Sender: "customer", Receiver: "orders", Payload: []byte(`{}`)})
			select {
			case <-ctx.Done():
			case <-time.After(300 * time.Millisecond):
			}
		}
	})
	s.t.Cleanup(func() {
		stop()
		sender.Wait()
	})
}

// colleaguePuts stores a rule as a second person would, under the same key as the browser's.
func (s *site) colleaguePuts(name, target string) {
	_, err := s.PutRule(s.t.Context(), protocol.Rule{
		Name: name, Match: protocol.Match{"sender": []byte(`"ghost"`)}, Target: protocol.ParseTarget(target),
	})
	require.NoError(s.t, err)
}

func (s *site) configVersion() int64 {
	cfg, err := s.Config(s.t.Context(), client.Current)
	require.NoError(s.t, err)
	return cfg.Version
}

func (s *site) targetOf(name string) string {
	rule, err := s.Rule(s.t.Context(), name)
	require.NoError(s.t, err)
	return rule.Action.Target.String()
}

func storedAs(version int64) string { return fmt.Sprint("Stored as version ", version) }

func (b tab) ctrlEnter() {
	b.t.Helper()
	b.press(kb.Enter, chromedp.ModifierCtrl)
}

// replaceInYAML edits the editor's text, and gives the result.
func (b tab) replaceInYAML(old, replacement string) string {
	b.t.Helper()
	text := b.value("yaml")
	require.Contains(b.t, text, old)
	b.enter("yaml", strings.Replace(text, old, replacement, 1))
	return b.value("yaml")
}

// retarget opens a rule, gives it another target and has that reviewed.
func (b tab) retarget(rule, from, to string) {
	b.t.Helper()
	b.open("rule?name=" + rule)
	b.replaceInYAML("target: "+from, "target: "+to)
	b.ctrlEnter()
	b.see(".review .added", "target: "+to)
}
