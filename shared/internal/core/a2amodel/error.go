package a2amodel

import "encoding/json"

// Error is an error that a server has reported.
type Error struct {
	// Code is that of JSON-RPC, whichever binding the server speaks.
	Code    int    `json:"code"`
	Message string `json:"message"`
	// Details are the error's data in JSON-RPC, and its details in REST.
	Details json.RawMessage `json:"details,omitempty"`
}

// These codes have a meaning for the router itself.
const (
	CodeInternalError        = -32603
	codeMethodNotFound       = -32601
	codeUnsupportedOperation = -32004
)

// codes has the JSON-RPC code for each reason that REST gives in its place.
var codes = map[string]int{
	"PARSE_ERROR": -32700, "INVALID_REQUEST": -32600, "METHOD_NOT_FOUND": codeMethodNotFound,
	"INVALID_PARAMS": -32602, "INTERNAL_ERROR": CodeInternalError, "SERVER_ERROR": -32000,
	"TASK_NOT_FOUND": -32001, "TASK_NOT_CANCELABLE": -32002, "PUSH_NOTIFICATION_NOT_SUPPORTED": -32003,
	"UNSUPPORTED_OPERATION": codeUnsupportedOperation, "CONTENT_TYPE_NOT_SUPPORTED": -32005,
	"INVALID_AGENT_RESPONSE": -32006, "EXTENDED_AGENT_CARD_NOT_CONFIGURED": -32007,
	"EXTENSION_SUPPORT_REQUIRED": -32008, "VERSION_NOT_SUPPORTED": -32009,
}

// CodeOfReason gives zero for a reason that A2A does not define.
func CodeOfReason(reason string) int { return codes[reason] }

// Reason is the name that REST has for the error's code. It is empty for a code of the server's own.
func (e *Error) Reason() string {
	for reason, code := range codes {
		if code == e.Code {
			return reason
		}
	}
	return ""
}

// Unsupported reports whether the server says that it does not offer the operation.
func (e *Error) Unsupported() bool {
	return e.Code == codeMethodNotFound || e.Code == codeUnsupportedOperation
}
