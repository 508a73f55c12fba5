package deadletter

import (
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wrapping"
	"github.com/agent-reach/agent-reach/shared/internal/service/jobs"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// destination says where a letter was going. It follows from what every release has stored, and so is not stored.
func (l Letter) destination() string {
	if l.ReplyTo != "" {
		return withoutCredentials(l.ReplyTo)
	}
	body, _ := wrapping.Unwrap([]byte(l.Body), "")
	if job, isJob := jobs.Parse(body); isJob && job.Agent+job.Permit != "" {
		return job.Agent + job.Permit // A job has at most one of them.
	}
	receiver := gjson.GetBytes(body, "receiver").Str
	// An event goes to its task, whomever it names, and a request without a receiver has yet to be routed.
	if l.Source == string(queue.Events) || receiver == "" || len(receiver) > protocol.MaxIDBytes {
		return task.RouterName
	}
	return config.RedactQuery(receiver)
}

// withoutCredentials leaves a URL its host, its path and the names in its query.
func withoutCredentials(address string) string {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return protocol.Redacted
	}
	parsed.User, parsed.Fragment = nil, ""
	return config.RedactQuery(parsed.String())
}
