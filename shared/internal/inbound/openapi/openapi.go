// Package openapi describes the HTTP API, the envelope and the config. The schemas are derived from the
// types of package protocol, and tests check real responses against them.
package openapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Mount serves the OpenAPI document and the JSON Schemas. They need no key.
func Mount(api *httpapi.API) {
	for path, write := range map[string]func(*http.Request) any{
		"/openapi.json":          func(r *http.Request) any { return describe(httpapi.BaseURL(r)) },
		"/schemas/envelope.json": func(*http.Request) any { return standalone(of[protocol.Envelope]()) },
		"/schemas/config.json":   func(*http.Request) any { return standalone(of[protocol.Config]()) },
	} {
		api.HandlePublic("GET "+path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := httpapi.WriteJSON(w, http.StatusOK, write(r)); err != nil {
				api.Fail(w, r, err)
			}
		}))
	}
}

type document struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
		About   string `json:"description"`
	} `json:"info"`
	Servers    []server                        `json:"servers"`
	Security   json.RawMessage                 `json:"security"`
	Paths      map[string]map[string]operation `json:"paths"`
	Components struct {
		Schemas         map[string]*schema `json:"schemas"`
		SecuritySchemes json.RawMessage    `json:"securitySchemes"`
	} `json:"components"`
}

type server struct {
	URL string `json:"url"`
}

type operation struct {
	ID          string          `json:"operationId"`
	Summary     string          `json:"summary"`
	Description string          `json:"description,omitempty"`
	Tags        []string        `json:"tags"`
	Security    json.RawMessage `json:"security,omitempty"`
	Parameters  []parameter     `json:"parameters,omitempty"`
	RequestBody *body           `json:"requestBody,omitempty"`
	Responses   map[string]body `json:"responses"`
}

type parameter struct {
	Name        string       `json:"name"`
	In          string       `json:"in"`
	Description string       `json:"description,omitempty"`
	Required    bool         `json:"required,omitempty"`
	Schema      *schema      `json:"schema"`
	kind        reflect.Type // the Go type from which Schema is derived
}

// body describes the body of a request or a response.
type body struct {
	Description string           `json:"description,omitempty"`
	Required    bool             `json:"required,omitempty"`
	Content     map[string]media `json:"content,omitempty"`
}

type media struct {
	Schema *schema `json:"schema"`
}

func describe(baseURL string) document {
	types := newCatalog("#/components/schemas/")
	d := document{OpenAPI: "3.1.0", Servers: []server{{baseURL}}, Paths: map[string]map[string]operation{}}
	d.Info.Title, d.Info.Version, d.Info.About = "Agent-Reach", protocol.Version, aboutInput
	d.Security = []byte(`[{"key":[]}]`)
	for _, group := range groups() {
		for _, r := range group.routes {
			method, path, _ := strings.Cut(r.pattern, " ")
			if d.Paths[path] == nil {
				d.Paths[path] = map[string]operation{}
			}
			d.Paths[path][strings.ToLower(method)] = r.operation(group, types)
		}
	}
	d.Components.Schemas = types.named
	d.Components.SecuritySchemes = []byte(securitySchemes)
	return d
}

const (
	securitySchemes = `{"key":{"type":"http","scheme":"bearer","description":"A key, or an agent's token"}}`
	aboutFailures   = "A refusal, or a failed task. A 429 comes with Retry-After, unless waiting cannot help. " +
		"A 500 with INTERNAL_ERROR is a bug in the router."
	aboutInput = "A value in a path or a query is printable text of at most 512 bytes. " +
		"The schemas give a request's shape. One that breaks another rule gets a 400, whose message names the rule."
)

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// whoMayCall puts the route's row of the access table into words.
func (r route) whoMayCall(in group) string {
	method, path, _ := strings.Cut(r.pattern, " ")
	text := fmt.Sprintf("Needs the role %s.", httpapi.PermissionFor(method, path).Roles())
	if method != http.MethodDelete && (in.tag == "a2a" || in.tag == "mcp") {
		text += " As on the other routes, a viewer only reads tasks, and an operator reads and cancels them."
	}
	return text
}

func (r route) operation(in group, types *catalog) operation {
	op := operation{ID: r.id, Summary: r.summary, Tags: []string{in.tag}, Responses: map[string]body{}}
	if r.public {
		op.Security = []byte(`[{},{"key":[]}]`)
	} else {
		op.Description = r.whoMayCall(in)
	}
	for _, name := range pathParameter.FindAllStringSubmatch(r.pattern, -1) {
		op.Parameters = append(op.Parameters,
			parameter{Name: name[1], In: "path", Required: true, Schema: &schema{Type: "string"}})
	}
	for _, p := range r.params {
		p.Schema = types.schemaOf(p.kind)
		op.Parameters = append(op.Parameters, p)
	}
	content := func(t reflect.Type) map[string]media {
		if t == nil {
			return nil
		}
		kinds := map[string]media{"application/json": {types.schemaOf(t)}}
		if t == of[protocol.Config]() || t == of[protocol.Rule]() {
			kinds["application/yaml"] = kinds["application/json"]
		}
		return kinds
	}
	if r.takes != nil {
		optional := r.takes == of[protocol.Rotation]() || r.takes == of[protocol.Heartbeat]() ||
			r.takes == of[protocol.Decision]()
		op.RequestBody = &body{Required: !optional, Content: content(r.takes)}
	}
	for status, t := range r.gives {
		op.Responses[strconv.Itoa(status)] = body{Description: http.StatusText(status), Content: content(t)}
	}
	if r.events != "" {
		kinds := map[string]media{"text/event-stream": {eventSchema(r.events)}}
		maps.Copy(kinds, op.Responses["200"].Content)
		op.Responses["200"] = body{Description: http.StatusText(http.StatusOK), Content: kinds}
	}
	if r.download != "" {
		file := map[string]media{r.download: {&schema{Type: "string", Format: "binary"}}}
		op.Responses["200"] = body{Description: http.StatusText(http.StatusOK), Content: file}
	}
	failure := types.schemaOf(of[errorEnvelope]())
	if in.tag == "a2a" {
		a2aError := &schema{Type: "object", Description: "An A2A error", Required: []string{"error"}}
		failure = &schema{AnyOf: []*schema{failure, a2aError}}
	}
	if in.tag == "openai" {
		failure = &schema{Type: "object", Description: aboutOpenAIErrors, Required: []string{"error"}}
	}
	if in.tag == "mcp" {
		rpcError := &schema{Type: "object", Description: "A JSON-RPC error", Required: []string{"jsonrpc", "error"}}
		either := map[string]media{"application/json": {&schema{AnyOf: []*schema{failure, rpcError}}}}
		op.Responses["400"] = body{Description: http.StatusText(http.StatusBadRequest), Content: either}
	}
	op.Responses["default"] = body{Description: aboutFailures, Content: map[string]media{"application/json": {failure}}}
	return op
}

// eventSchema describes one server-sent event, which is how tools read the schema of a stream in OpenAPI 3.1.
func eventSchema(about string) *schema {
	text := &schema{Type: "string"}
	fields := map[string]*schema{"id": text, "event": text, "data": text}
	return &schema{Type: "object", Description: about, Properties: fields, Required: []string{"data"}}
}
