// Package route is the wiring of functions/route, not a stable API.
package route

import (
	"github.com/agent-reach/agent-reach/shared/internal/host/restapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

// Mount adds the function's routes.
func Mount(api *httpapi.API) { api.MountRouting() }

// Run serves the function.
func Run() { restapi.RunRouting(Mount) }
