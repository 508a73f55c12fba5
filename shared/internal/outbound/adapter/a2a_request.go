package adapter

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// a2aService says where an A2A agent listens, and which of the four dialects it speaks.
type a2aService struct {
	url, tenant string
	// otherURLs are tried in turn if there is no server at url.
	otherURLs []string
	a2amodel.Dialect
	readsData bool // the agent accepts JSON data parts
	streams   bool
	// card is the server's card, as clients of the router may see it.
	card    json.RawMessage
	expires time.Time
}

type a2aParams struct {
	Tenant        string            `json:"tenant,omitempty"`
	ID            string            `json:"id,omitempty"`
	HistoryLength *int              `json:"historyLength,omitempty"`
	Message       json.RawMessage   `json:"message,omitempty"`
	Configuration a2aConfiguration  `json:"configuration,omitzero"`
	Metadata      a2amodel.Metadata `json:"metadata,omitempty"`
}

type a2aConfiguration struct {
	AcceptedOutputModes []string `json:"acceptedOutputModes,omitempty"`
	ReturnImmediately   bool     `json:"returnImmediately,omitempty"`
	Blocking            *bool    `json:"blocking,omitempty"`
}

func (s a2aService) sendMessage(params a2aParams) request {
	if s.Legacy {
		params.Configuration.Blocking = new(false)
	} else {
		params.Configuration.ReturnImmediately = true
	}
	if s.REST {
		return s.restRequest(http.MethodPost, "/message:send", jsontext.Raw(params))
	}
	return s.rpcRequest("SendMessage", "message/send", params)
}

func (s a2aService) streamMessage(params a2aParams) request {
	if s.REST {
		return s.restRequest(http.MethodPost, "/message:stream", jsontext.Raw(params))
	}
	return s.rpcRequest("SendStreamingMessage", "message/stream", params)
}

func (s a2aService) getTask(id string, historyLength *int) request {
	if !s.REST {
		return s.rpcRequest("GetTask", "tasks/get", a2aParams{ID: id, HistoryLength: historyLength})
	}
	if historyLength != nil {
		base, query, _ := strings.Cut(s.url, "?")
		s.url = base + "?" + strings.TrimPrefix(query+"&historyLength="+strconv.Itoa(*historyLength), "&")
	}
	return s.restRequest(http.MethodGet, "/tasks/"+url.PathEscape(id), nil)
}

func (s a2aService) subscribeToTask(id string) request {
	if s.REST {
		return s.restRequest(http.MethodPost, "/tasks/"+url.PathEscape(id)+":subscribe", []byte(`{}`))
	}
	return s.rpcRequest("SubscribeToTask", "tasks/resubscribe", a2aParams{ID: id})
}

func (s a2aService) cancelTask(id string) request {
	if s.REST {
		return s.restRequest(http.MethodPost, "/tasks/"+url.PathEscape(id)+":cancel", []byte(`{}`))
	}
	return s.rpcRequest("CancelTask", "tasks/cancel", a2aParams{ID: id})
}

func (s a2aService) rpcRequest(method, legacyMethod string, params a2aParams) request {
	if s.Legacy {
		method = legacyMethod
	}
	params.Tenant = s.tenant
	body := jsontext.Raw(struct {
		JSONRPC string    `json:"jsonrpc"`
		ID      string    `json:"id"`
		Method  string    `json:"method"`
		Params  a2aParams `json:"params"`
	}{"2.0", "1", method, params})
	return request{method: http.MethodPost, url: s.url, body: body, a2aVersion: s.version()}
}

func (s a2aService) restRequest(method, path string, body []byte) request {
	base, query, _ := strings.Cut(s.url, "?")
	base = strings.TrimRight(base, "/")
	if s.Legacy {
		base = strings.TrimSuffix(base, "/v1") + "/v1"
	} else if s.tenant != "" {
		base += "/" + url.PathEscape(s.tenant)
	}
	address := strings.TrimSuffix(base+path+"?"+query, "?")
	return request{method: method, url: address, body: body, a2aVersion: s.version()}
}

func (s a2aService) version() string {
	if s.Legacy {
		return "0.3"
	}
	return "1.0"
}
