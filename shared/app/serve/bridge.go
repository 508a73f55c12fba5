package serve

import (
	"github.com/agent-reach/agent-reach/shared/internal/inbound/a2a"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/mcp"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/openapi"
)

func mountBridge(api *httpapi.API) {
	a2a.Mount(api)
	mcp.Mount(api)
	openapi.Mount(api)
}
