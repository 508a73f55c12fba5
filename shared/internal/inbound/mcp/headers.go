package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// headerKeyword marks the arguments that a client repeats in Mcp-Param-* headers, for gateways to decide by.
const headerKeyword = "x-mcp-header"

// checkHeadersOf has the SDK compare a call's Mcp-Param-* headers with its arguments, under the versions of the
// protocol that have them. It does that only for the tools that are registered.
func checkHeadersOf(tool *mcp.Tool, server *mcp.Server) {
	if schema, _ := tool.InputSchema.(json.RawMessage); bytes.Contains(schema, []byte(headerKeyword)) {
		register(tool, server)
	}
}

// withValidHeaderMarks takes the marks out of a schema that breaks their rules, since clients would hide its tool.
func withValidHeaderMarks(schema json.RawMessage) json.RawMessage {
	if !bytes.Contains(schema, []byte(headerKeyword)) {
		return schema
	}
	if register(&mcp.Tool{Name: "trial", InputSchema: schema}, mcp.NewServer(about, nil)) {
		return schema
	}
	return jsontext.Without(schema, func(path []string, _ gjson.Result) bool {
		return path[len(path)-1] == headerKeyword
	})
}

// register reports whether the SDK takes a tool. A panic is its only way to say no.
func register(tool *mcp.Tool, server *mcp.Server) (ok bool) {
	defer func() { ok = recover() == nil }()
	// The middleware answers the call, so it never comes to this handler.
	server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, errors.ErrUnsupported
	})
	return true
}
