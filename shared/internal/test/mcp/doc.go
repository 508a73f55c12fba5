// Package mcp tests MCP servers as agents of a real router. With the build tag interop it also runs the official
// servers and clients for Python and TypeScript, which scripts/test-mcp installs.
package mcp
