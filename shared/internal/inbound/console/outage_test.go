//go:build browser

package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const mark = "#bar .health"

func TestAFailedFirstLoadIsTriedAgain(t *testing.T) {
	onBothHosts(t, nil, func(_ *testing.T, s *site, b tab) {
		n := s.throughNetwork(b)
		n.fail("", http.StatusBadGateway)
		b.do(chromedp.Reload())
		b.see("main [role=alert]", "HTTP 502", "proxy or gateway")
		b.seeNo("body", "nginx")

		n.fail(`/tasks`, http.StatusOK) // A captive portal says that all is well.
		b.hurry()
		b.see("h1", "Tasks")
		b.see("main [role=alert]", "proxy or gateway")
		b.seeNo("body", "nginx")
		n.restore()
		b.see("h2", "No tasks yet")
		b.seeNo("[role=alert]")
		if s.key == "" {
			return
		}

		n.fail(`/auth/issuers`, http.StatusBadGateway)
		b.click("button", "Sign out")
		b.see(".sign-in", "could not be listed")
		n.restore()
		b.hurry()
		b.seeNo(".sign-in", "could not be listed")
	})
}

func TestOldDataIsMarkedUntilTheRouterIsBack(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		id := s.broken(1)[0]
		n := s.throughNetwork(b)
		at := b.hover(rowOf(id) + " a")

		// The test says when the time of the calls is up.
		until[bool](b, `() => {
			const limits = [];
			AbortSignal.timeout = () => limits[limits.push(new AbortController()) - 1].signal;
			window.timeIsUp = () => limits.splice(0).forEach((limit) => limit.abort());
			return true;
		}`)
		n.hold("")
		n.await(`GET .*/tasks`, n.count(`GET .*/tasks`)+1)
		b.skip(2 * time.Minute)
		b.see(".freshness", "Not up to date", "min ago")
		until[bool](b, `() => (timeIsUp(), document.querySelector(".outage [role=alert]") && true)`)
		b.see(".outage", "did not answer within 15 seconds", "What you see is old", "min ago")
		b.see(mark, "Router away")
		require.Equal(t, id, b.rowAt(at))

		n.restore()
		b.hurry()
		b.seeNo(".outage *")
		b.see(mark, "All is well")

		b.click("#bar label", "Live")
		b.see(".freshness", "Not up to date")
		newest := s.ask("ledger", "again").TaskID
		b.click(".freshness button", "Refresh")
		b.see(rowOf(newest))
	})
}

func TestTheMarkInTheBarLeadsToWhatIsWrong(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		b.open("usage")
		b.see(mark, "All is well")
		const barHeight = `() => document.getElementById("bar").offsetHeight`
		height := until[int](b, barHeight)
		for _, id := range []string{"archive", "billing", "zoo"} {
			s.agent(id, func(protocol.Envelope) protocol.Envelope { return payload(`{}`) })
		}
		beat := protocol.Heartbeat{ID: "zoo", Status: protocol.HealthFault, Detail: "disk full"}
		_, err := s.Heartbeat(t.Context(), beat)
		require.NoError(t, err)
		b.hurry()
		b.click(mark, "1 agent in trouble")
		require.Equal(t, height, until[int](b, barHeight))
		b.see("tbody tr:first-child", "zoo", "since", "disk full")
		b.click("main a", "By name")
		b.see("tbody tr:first-child", "archive")
		b.click("label", "Only those in trouble")
		b.see("tbody tr:only-child", "zoo")

		s.configure(`rules: [{name: nobody_home, match: {sender: ghost}, target: gone}]`)
		b.click(mark, "2 problems")
		b.see("article", "1 agent in trouble", "zoo")
		b.click("article a", "nobody_home")
		b.see("h1", "nobody_home")
	})
}
