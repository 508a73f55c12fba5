package client

import (
	"context"
	"net/url"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// UnroutedReport reads the newest texts that got NO_ROUTE or went to the default target.
func (c *Client) UnroutedReport(ctx context.Context) (protocol.UnroutedReport, error) {
	return call[protocol.UnroutedReport](ctx, c, get("/reports/unrouted", nil))
}

// AddExamples adds examples to an intent, which it creates if need be, as a new version of the config. An example
// that another intent has in the config is moved. If nothing is new, the answer has the present version and no diff.
func (c *Client) AddExamples(
	ctx context.Context, intent string, examples []string, opts ...WriteOption,
) (protocol.Applied, error) {
	path := "/intents/" + url.PathEscape(intent) + "/examples"
	return c.write(ctx, post(path, protocol.IntentExamples{Examples: examples}), opts)
}
