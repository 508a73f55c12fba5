package mcp

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

// response holds back the SDK's refusals, which are plain text, for finish to give as JSON-RPC errors.
type response struct {
	http.ResponseWriter
	refused bool
	reason  strings.Builder
}

func (r *response) WriteHeader(status int) {
	r.refused = status == http.StatusBadRequest && strings.HasPrefix(r.Header().Get("Content-Type"), "text/plain")
	if !r.refused {
		r.ResponseWriter.WriteHeader(status)
	}
}

func (r *response) Write(body []byte) (int, error) {
	if r.refused {
		return r.reason.Write(body)
	}
	return r.ResponseWriter.Write(body)
}

// Unwrap lets the SDK flush.
func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) finish(request []byte) error {
	if !r.refused {
		return nil
	}
	status, id := http.StatusBadRequest, ""
	refusal := jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: strings.TrimSpace(r.reason.String())}
	if json.Valid(request) {
		refusal.Code, id = jsonrpc.CodeInvalidRequest, gjson.GetBytes(request, "id").Raw
	}
	// Clients ask for methods that a server may lack, and some treat any status but 200 as a broken
	// connection. The SDK marks this case only by the text of its message.
	if id != "" && strings.HasPrefix(refusal.Message, "JSON RPC not handled") {
		status, refusal.Code = http.StatusOK, jsonrpc.CodeMethodNotFound
	}
	return httpapi.WriteJSON(r.ResponseWriter, status, struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   jsonrpc.Error   `json:"error"`
	}{"2.0", json.RawMessage(cmp.Or(id, "null")), refusal})
}
