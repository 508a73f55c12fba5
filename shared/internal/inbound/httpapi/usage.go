package httpapi

import (
	"net/http"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/usage"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func mountUsage(a *API) {
	a.Handle("GET /reports/usage", func(w http.ResponseWriter, r *http.Request, _ auth.Principal) error {
		p := params{request: r}
		question := usage.Question{
			By:    oneOf(&p, "by", protocol.ByAgent, protocol.BySender, protocol.ByUser),
			Since: p.moment("since"), Until: p.moment("until"),
		}
		_, question.Limit = p.page()
		if p.err != nil {
			return p.err
		}
		report, err := a.Usage.Report(r.Context(), question)
		return answer(w, report, err)
	})
}

// momentLayouts take a zone with or without its colon. The "+" after a date was a space.
var momentLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02+15:04:05Z07:00", "2006-01-02+15:04:05Z0700", time.DateOnly,
}

// moment reads a time, or a date for its start in UTC. It is zero if there is none.
func (p *params) moment(name string) time.Time {
	// A query turns the "+" of a time zone into a space, unless it was escaped.
	text := strings.ToUpper(strings.ReplaceAll(p.text(name), " ", "+"))
	if text == "" {
		return time.Time{}
	}
	for _, layout := range momentLayouts {
		// JSON cannot write every year that a time zone can lead to.
		if at, err := time.Parse(layout, text); err == nil && at.UTC().Year() > 0 && at.UTC().Year() < 10_000 {
			return at
		}
	}
	p.fail(name, "a time such as 2026-03-01T09:00:00Z, or a date such as 2026-03-01")
	return time.Time{}
}
