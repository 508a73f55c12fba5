package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/toolcall"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/mcpclient"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// mcpFormat calls the tools of MCP servers. Each call has a session of its own. So no state passes from one sender to
// the next, any instance can make any call, and a server may restart between two.
type mcpFormat struct {
	*httpSender
	// versions has the version of the protocol that each endpoint last spoke. It spares an older server a request for
	// the newest, which it would refuse and log.
	versions *lru.Cache[string, string]
}

func newMCP(w *httpSender) mcpFormat {
	versions, _ := lru.New[string, string](protocol.MaxAgents) // fails only for a size below one
	return mcpFormat{httpSender: w, versions: versions}
}

// call has nothing to do for a cancel: the router ends the open call, and that tells the server.
func (f mcpFormat) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	switch call.Purpose {
	case delivery.Probe:
		return delivery.Reply{}, f.probe(ctx, call)
	case delivery.Work:
		return f.callTool(ctx, call)
	default:
		return delivery.Reply{}, nil
	}
}

// probe makes the handshake. As for other formats, a refusal passes unless it is a 404 or 5xx.
func (f mcpFormat) probe(ctx context.Context, call delivery.Call) error {
	session, link, err := f.connect(ctx, call)
	if err == nil {
		session.Close()
		return nil
	}
	if refused := link.refusal(); refused.status/100 == 4 {
		return refused.probeError()
	}
	return err
}

func (f mcpFormat) callTool(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // A server may keep its stream open after the result.
	session, link, err := f.connect(ctx, call)
	if err != nil {
		return delivery.Reply{}, err
	}
	defer session.Close()
	tool, err := chooseTool(ctx, session, link)
	if err != nil {
		return delivery.Reply{}, err
	}
	arguments, err := toolcall.Arguments(tool.InputSchema, call.Envelope.Payload)
	if err != nil {
		return delivery.Reply{}, err
	}
	link.callsOnce(!toolcall.Idempotent(&call.Agent, tool.Capability()))
	result, err := session.Call(ctx, tool.Name, arguments)
	if err != nil {
		return delivery.Reply{}, link.explain(ctx, err)
	}
	return readToolResult(result)
}

// chooseTool asks the server for its tools only if the registration does not say enough.
func chooseTool(ctx context.Context, session *mcpclient.Session, link *mcpLink) (toolcall.Tool, error) {
	call, agent := link.call, link.call.Agent
	capability, err := toolcall.Choose(&agent, call.Role, call.Envelope)
	if err == nil && toolcall.Known(&agent, capability) {
		return toolcall.Tool{Name: capability, InputSchema: agent.Schemas[capability]}, nil
	}
	tools, err := session.Tools(ctx)
	if err != nil {
		return toolcall.Tool{}, link.explain(ctx, err)
	}
	if len(agent.Capabilities) == 0 {
		for _, tool := range tools {
			agent.Capabilities = append(agent.Capabilities, tool.Capability())
		}
	}
	if capability, err = toolcall.Choose(&agent, call.Role, call.Envelope); err != nil {
		return toolcall.Tool{}, err
	}
	for _, tool := range tools {
		if tool.Capability() == capability {
			return tool, nil
		}
	}
	return toolcall.Tool{}, untouched(protocol.CodeExecutionFailed, "the MCP server has no tool %q", capability)
}

// connect opens a session. It gives the link also with an error.
func (f mcpFormat) connect(ctx context.Context, call delivery.Call) (*mcpclient.Session, *mcpLink, error) {
	endpoint := call.Agent.Endpoint
	link := newMCPLink(f.httpSender, call)
	options := mcpclient.Options{Endpoint: endpoint, Transport: link}
	options.Version, _ = f.versions.Get(endpoint)
	if call.Stream != nil {
		options.Listener = mcpProgress{call.Stream}
	}
	session, err := mcpclient.Open(ctx, options)
	if err == nil {
		f.versions.Add(endpoint, session.Version())
		return session, link, nil
	}
	failure := link.explain(ctx, err)
	f.versions.Remove(endpoint)
	if options.Version != "" && !failure.Err.Retryable {
		return f.connect(ctx, call) // The server may have been upgraded, and have dropped that version.
	}
	failure.Err.Message = "the MCP handshake failed: " + failure.Err.Message
	if status := link.refusal().status; status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		failure.Err.Message += "; register the server's URL for Streamable HTTP, which often ends in /mcp"
	}
	return nil, link, failure
}

// describe fills in from the server what the registration leaves out.
func (f mcpFormat) describe(ctx context.Context, agent protocol.Registration) (protocol.Registration, error) {
	session, link, err := f.connect(ctx, delivery.Call{Agent: agent})
	if err != nil {
		return agent, err
	}
	defer session.Close()
	tools, err := session.Tools(ctx)
	if err != nil {
		return agent, prefixError("tools/list", link.explain(ctx, err))
	}
	name, description := session.About()
	agent.ID = cmp.Or(agent.ID, derivedID(name, "tools", task.Digest(agent.Endpoint)))
	agent.Description = cmp.Or(agent.Description, toolcall.Shorten(description))
	return toolcall.Describe(agent, tools)
}

// mcpProgress passes a server's notifications on to a stream.
type mcpProgress struct{ stream delivery.Stream }

func (p mcpProgress) Alive() { p.stream.Piece("") }

func (p mcpProgress) Progress(params json.RawMessage) {
	var report struct {
		Status   protocol.TaskStatus `json:"status"`
		Message  string              `json:"message,omitempty"`
		Progress json.Number         `json:"progress,omitempty"`
		Total    json.Number         `json:"total,omitempty"`
	}
	_ = json.Unmarshal(params, &report) // A field that cannot be read is left out.
	report.Status = protocol.TaskRunning
	p.stream.Progress(jsontext.Raw(report))
}
