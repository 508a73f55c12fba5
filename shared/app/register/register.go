// Package register is the wiring of functions/register, not a stable API.
package register

import (
	"github.com/agent-reach/agent-reach/shared/internal/host/restapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

// Mount adds the function's routes.
func Mount(api *httpapi.API) { api.MountAgents() }

// Run serves the function.
func Run() { restapi.Run(Mount) }
