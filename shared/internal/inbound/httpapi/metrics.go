package httpapi

import (
	"net/http"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (a adminRoutes) metrics(w http.ResponseWriter, r *http.Request, _ auth.Principal) error {
	if a.api.Metrics == nil {
		return protocol.Errorf(protocol.CodeNotFound,
			"only reach serve has /metrics; on AWS the metrics are in CloudWatch, in the namespace AgentReach")
	}
	a.api.Metrics.ServeHTTP(w, r)
	return nil
}
