package picker

import (
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/toolcall"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// CheckPayload holds the payload to the agent's schema for the capability that is wanted of it. A turn that only
// continues a conversation is not a new request for that capability, unless its own text asks for it.
func (p *Picker) CheckPayload(t *task.Task, agent agents.Agent) error {
	if agent.Format == protocol.FormatMCP {
		return p.checkToolCall(t, agent)
	}
	if len(agent.Schemas) == 0 || t.Steps.Reason() != task.ToServe {
		return nil
	}
	step := t.Step()
	if step.Stage == protocol.StageConversation &&
		!slices.Contains(agent.Capabilities, step.Changes.Classified.Intent) {
		return nil
	}
	message := t.Message()
	wanted := []string{step.Action.Target.Role, message.Labels[task.CapabilityLabel], message.Intent}
	if len(agent.Capabilities) == 1 {
		wanted = append(wanted, agent.MainCapability)
	}
	for _, capability := range wanted {
		if schema := agent.Schemas[capability]; schema != nil {
			return p.Schemas.Check(schema, message.Payload)
		}
		if slices.Contains(agent.Capabilities, capability) {
			break
		}
	}
	return nil
}

// checkToolCall refuses a request that names no tool, or whose arguments do not fit.
func (p *Picker) checkToolCall(t *task.Task, agent agents.Agent) error {
	if len(agent.Capabilities) == 0 {
		return nil // The server was down when it was declared. The call will ask for its tools.
	}
	message := t.Message()
	tool, err := toolcall.Choose(agent.Registration, t.Step().Action.Target.Role, message)
	if err != nil {
		return err
	}
	// Here the caller picks what runs, so a key for one tool must not open the server's others.
	if isScoped(t, message) && !t.Scope.Allows(&protocol.Registration{ID: agent.ID, Capabilities: []string{tool}}) {
		return protocol.Errorf(protocol.CodeForbidden, "this key may not call the tool %s", tool)
	}
	arguments, err := toolcall.Arguments(agent.Schemas[tool], message.Payload)
	if err != nil {
		return err
	}
	return p.Schemas.Check(agent.Schemas[tool], arguments)
}

// isScoped reports whether the key's scope applies. It limits what its holder asks for, not the operator's
// preprocessing or another agent's hand-off.
func isScoped(t *task.Task, message protocol.Envelope) bool {
	return message.Sender == t.Request.Sender && t.Steps.Reason() == task.ToServe
}
