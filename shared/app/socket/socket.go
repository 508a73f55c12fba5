// Package socket is the wiring of functions/socket, not a stable API.
package socket

import "github.com/agent-reach/agent-reach/shared/internal/host/socketapi"

// Run serves the function.
func Run() { socketapi.Run() }
