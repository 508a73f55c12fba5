package httpapi

import (
	"net/http"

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
