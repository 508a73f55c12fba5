package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Conversation reads what the router remembers under a correlation_id. An empty sender stands for the caller, and
// only one who may read every task may name another. userID is empty unless it is held on behalf of an end user.
func (c *Client) Conversation(
	ctx context.Context, correlationID, sender, userID string,
) (protocol.Conversation, error) {
	return call[protocol.Conversation](ctx, c, conversationRequest(http.MethodGet, correlationID, sender, userID))
}

// ForgetConversation makes the router forget the conversation that Conversation reads, and its current agent.
func (c *Client) ForgetConversation(ctx context.Context, correlationID, sender, userID string) error {
	return c.callNoContent(ctx, conversationRequest(http.MethodDelete, correlationID, sender, userID))
}

// ExplainAfter is Explain for a request that follows the given turns, which need not have been sent. Of the last
// answer, Agent and Intent count as the conversation's current ones. The turns replace the request's context.
func (c *Client) ExplainAfter(
	ctx context.Context, earlier []protocol.Turn, request protocol.Envelope,
) (explanation protocol.Explanation, err error) {
	if request.Context, err = json.Marshal(map[string][]protocol.Turn{"history": earlier}); err != nil {
		return explanation, err
	}
	req := post("/explain", request)
	req.query = url.Values{"from_history": {"true"}}
	req.repeatable = true
	return call[protocol.Explanation](ctx, c, req)
}

func conversationRequest(method, correlationID, sender, userID string) request {
	query := queryOf(map[string]string{"sender": sender, "user": userID})
	return request{method: method, path: "/conversations/" + url.PathEscape(correlationID), query: query}
}
