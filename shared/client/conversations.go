package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Conversation reads what the router remembers under a correlation_id. An empty sender stands for the caller, and only
// an admin may name another.
func (c *Client) Conversation(ctx context.Context, correlationID, sender string) (protocol.Conversation, error) {
	return call[protocol.Conversation](ctx, c, conversationRequest(http.MethodGet, correlationID, sender))
}

// ForgetConversation makes the router forget a conversation's memory and its current agent.
func (c *Client) ForgetConversation(ctx context.Context, correlationID, sender string) error {
	return c.callNoContent(ctx, conversationRequest(http.MethodDelete, correlationID, sender))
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

func conversationRequest(method, correlationID, sender string) request {
	req := get("/conversations/"+url.PathEscape(correlationID), url.Values{})
	req.method = method
	if sender != "" {
		req.query.Set("sender", sender)
	}
	return req
}
