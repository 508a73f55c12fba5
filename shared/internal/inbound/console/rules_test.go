//go:build browser

package console_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func elevenDaysOfTraffic(t *testing.T, db store.Store) {
	day := time.Now().AddDate(0, 0, -12)
	now, log := func() time.Time { return day }, slog.New(slog.DiscardHandler)
	_, _, err := configs.New(db, now, log).ApplyFile(t.Context(), []byte(config), "file")
	require.NoError(t, err)
	counter := governance.NewCounter(db, now, log)
	for range 12 {
		day = day.AddDate(0, 0, 1)
		counter.Record(t.Context(), []string{"order_words"}, 20*time.Millisecond)
		require.NoError(t, counter.Flush(t.Context()))
	}
}

func TestRulesShowHitsAndMarks(t *testing.T) {
	onBothHosts(t, elevenDaysOfTraffic, func(_ *testing.T, _ *site, b tab) {
		b.click("#bar a", "Rules")
		b.see("tbody tr:first-child", "order_words", "100%", "20 ms")
		b.see(`.sparkline[aria-label*="1, 1, 1, 1, 1, 1, 1, 1, 1, 1"]`)
		b.see("tr", "order_words_again", "shadowed by order_words")
		b.see("tr", "nobody_home", "dead", "no live target")
		b.enter("filter", "GHOST")
		b.press(kb.Enter)
		b.seeNo("tr", "order_words")
		b.see("tr", "nobody_home")
	})
}

func TestARuleIsReviewedSavedAndRolledBack(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		s.ask("", "my order "+markup)
		target := func() string {
			rule, err := s.Rule(t.Context(), "order_words")
			require.NoError(t, err)
			return rule.Action.Target.String()
		}

		b.click("#bar a", "Rules")
		b.click("td a", "order_words")
		edited := strings.Replace(b.value("yaml"), "target: orders", "target: planner", 1)
		b.enter("yaml", strings.Replace(edited, "priority", "priorty", 1))
		b.click("button", "Review")
		b.see(".review", "INVALID_CONFIG", "priorty")
		require.Equal(t, "priorty: 10", until[string](b, `() => getSelection().toString() || null`))

		b.enter("yaml", edited)
		b.click("#bar a", "Agents")
		b.see("h1", "Agents")
		b.open("rule?name=order_words")
		require.Equal(t, edited, b.value("yaml"), "the draft is kept")

		b.click("button", "Review")
		b.see(".review .added", "target: planner")
		b.see(".review", "1 of 1 recent request would go elsewhere", "my order "+markup)
		require.Equal(t, "orders", target())
		b.click("button", "Save")
		b.see("#toasts", "version 2")
		require.Equal(t, "planner", target())

		b.click("main a", "History")
		b.see(`[aria-label="Version 2"]`, "current", "put rule order_words")
		b.click("button", "Roll back to 1")
		b.see(".review .added", "target: orders")
		b.click("button", "Restore version 1")
		b.see(`[aria-label="Version 3"]`, "current")
		require.Equal(t, "orders", target())
	})
}

func TestARuleIsAddedAndDeleted(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		b.click("#bar a", "Rules")
		b.click("a", "Write the first rule")
		b.enter("name", "refund_questions")
		b.press(kb.Enter, chromedp.ModifierCtrl)
		b.click("button", "Save")
		b.click("td a", "refund_questions")
		b.see("h1", "refund_questions")
		b.click("main a", "History")
		b.click("button", "Roll back to 0")
		b.see(".review .removed", "refund_questions")

		b.open("rule?name=refund_questions")
		b.click("button", "Delete…")
		b.see(".review .removed", "refund_questions")
		b.click("button", "Delete the rule")
		b.see("h2", "No rules yet")
		_, err := s.Rule(t.Context(), "refund_questions")
		require.Equal(t, protocol.CodeNotFound, protocol.CodeOf(err))
	})
}

func TestSavingOverSomeoneElsesChangeNeedsASecondLook(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		b.open("config")
		b.enter("yaml", b.value("yaml")+"intents: {greeting: {examples: [hello]}}\n")
		b.click("button", "Review")
		b.see(".review .added", "greeting")
		theirs := protocol.Rule{Name: "from_a_colleague", Target: protocol.ParseTarget("orders")}
		_, err := s.PutRule(t.Context(), theirs)
		require.NoError(t, err)

		b.click("button", "Save")
		b.see(".review", "Someone stored version 2")
		b.see(".review .removed", "from_a_colleague")
		cfg, err := s.Config(t.Context(), client.Current)
		require.NoError(t, err)
		require.EqualValues(t, 2, cfg.Version)
		b.click("button", "Discard changes")
		b.see("td a", "from_a_colleague")
	})
}
