package serve

import (
	"github.com/agent-reach/agent-reach/shared/internal/inbound/console"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

func mountConsole(api *httpapi.API) { console.Mount(api) }
