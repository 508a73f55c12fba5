package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// a2aError is an error that the server itself reported, as opposed to one of the connection.
type a2aError struct {
	error
	// said is nil for a refusal that is no error of A2A's, such as a web server's 404.
	said *a2amodel.Error
	// unsupported says that the server does not offer the operation, and so has done nothing.
	unsupported bool
}

func (e a2aError) Unwrap() error { return e.error }

// readA2AError reads the error member of a response or an event.
func readA2AError(fault gjson.Result) error {
	code, message := fault.Get("code").Int(), fault.Get("message").Str
	failure := failed(protocol.CodeExecutionFailed, "the agent answered A2A error %d: %s", code, message)
	said := cmp.Or(readSaid(fault), &a2amodel.Error{Code: a2amodel.CodeInternalError, Message: message})
	return a2aError{failure, said, said.Unsupported() || code == http.StatusNotImplemented}
}

// asA2AError adds to the failure of a refusal what the server has said in it.
func asA2AError(failure error, refused response) error {
	var said *a2amodel.Error
	// A refusal of the router's own credentials is nothing that a client could mend.
	ours := refused.status == http.StatusUnauthorized || refused.status == http.StatusForbidden
	if !ours && json.Valid(refused.body) {
		said = readSaid(gjson.GetBytes(refused.body, "error"))
	}
	if failure == nil || said == nil && !lacksRoute(refused.status) {
		return failure
	}
	return a2aError{failure, said, lacksRoute(refused.status) || said.Unsupported()}
}

// readSaid knows the codes of JSON-RPC, and the reasons that REST has in their place. It gives nil for anything else.
func readSaid(fault gjson.Result) *a2amodel.Error {
	said := &a2amodel.Error{Code: int(fault.Get("code").Int()), Message: fault.Get("message").Str}
	if said.Code >= 0 {
		said.Code = a2amodel.CodeOfReason(fault.Get("details.#(reason).reason").Str)
	}
	if said.Code == 0 {
		return nil
	}
	if details := cmp.Or(fault.Get("data").Raw, fault.Get("details").Raw); a2amodel.CheckNesting(details) == nil {
		said.Details = json.RawMessage(details)
	}
	return said
}

func lacksRoute(status int) bool {
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

func isA2AError(err error) bool {
	_, reported := errors.AsType[a2aError](err)
	return reported
}

func isUnsupported(err error) bool {
	reported, _ := errors.AsType[a2aError](err)
	return reported.unsupported
}

// isAbsent reports whether an error shows that no A2A server is at the address: nothing listens, or not at that path.
func isAbsent(err error) bool {
	if reported, ok := errors.AsType[a2aError](err); ok {
		return reported.said == nil
	}
	failure, ok := errors.AsType[*delivery.Failure](err)
	if !ok || !failure.Untouched {
		return false
	}
	code := failure.Err.Code
	return code == protocol.CodeAgentUnreachable || code == protocol.CodeConnectTimeout ||
		code == protocol.CodeEndpointForbidden
}
