// Package admin is the wiring of functions/admin, not a stable API.
package admin

import (
	"github.com/agent-reach/agent-reach/shared/internal/host/restapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/console"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/openapi"
)

// Mount adds the function's routes.
func Mount(api *httpapi.API) {
	api.MountAdmin()
	console.Mount(api)
	openapi.Mount(api)
}

// Run serves the function.
func Run() { restapi.Run(Mount) }
