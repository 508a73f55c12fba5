// The bridge function serves A2A and MCP clients.
package main

import "github.com/agent-reach/agent-reach/shared/app/bridge"

func main() { bridge.Run() }
