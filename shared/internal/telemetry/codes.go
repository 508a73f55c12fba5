package telemetry

import (
	"slices"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// OtherCode stands for every error code that an agent has made up. It is OpenTelemetry's word for that.
const OtherCode protocol.Code = "_OTHER"

// Codes are the only error codes that metrics and spans show. An agent's own could be any text, even a payload's.
var Codes = []protocol.Code{
	protocol.CodeInvalidEnvelope, protocol.CodeInvalidParams, protocol.CodeInvalidConfig,
	protocol.CodeUnsupportedVersion, protocol.CodeEndpointForbidden, protocol.CodeUnauthenticated,
	protocol.CodeForbidden, protocol.CodeNoRoute, protocol.CodeAgentNotFound, protocol.CodeTaskNotFound,
	protocol.CodeNotFound, protocol.CodeConflict, protocol.CodeTaskCancelled, protocol.CodeTooLarge,
	protocol.CodeBufferOverflow, protocol.CodeRateLimited, protocol.CodeBudgetExceeded, protocol.CodeInternal,
	protocol.CodeAgentUnreachable, protocol.CodeInvalidResponse, protocol.CodeExecutionFailed,
	protocol.CodeAgentUnavailable, protocol.CodeStoreUnavailable, protocol.CodeConnectTimeout,
	protocol.CodeAgentTimeout, protocol.CodeChainTimeout, protocol.CodeTaskExpired, protocol.CodeRoutingLoop,
	protocol.CodeMaxDepthExceeded, protocol.CodeTreeTooLarge, OtherCode,
}

// ErrorCode is one of Codes, or empty if nothing has failed.
func (h *Hop) ErrorCode() protocol.Code {
	code := h.Failure
	if h.Err != nil {
		code = Code(h.Err)
	}
	if code == "" || slices.Contains(Codes, code) {
		return code
	}
	return OtherCode
}
