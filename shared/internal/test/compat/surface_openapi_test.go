package compat

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestOpenAPIDocument(t *testing.T) {
	agents := startAgents(t)
	document := newUser(t, startServer(t, t.TempDir(), agents), agents).get("/openapi.json")

	s := surface{}
	named := document.Get("components.schemas").Map()
	requests := schemaWalk{surface: s, named: named, seen: map[string]bool{}, isRequest: true}
	responses := schemaWalk{surface: s, named: named, seen: map[string]bool{}}
	for route, operations := range document.Get("paths").Map() {
		for method, operation := range operations.Map() {
			subject := strings.ToUpper(method) + " " + route
			s.offer(subject, "operation %s", operation.Get("operationId").Str)
			requests.describeRequest(subject, operation)
			for status, response := range operation.Get("responses").Map() {
				s.offer(subject, "response %s", status)
				responses.describeBody(subject+" response "+status, response)
			}
		}
	}
	checkSurface(t, "openapi.txt", s)
}

// schemaWalk describes the schemas of requests, or those of responses. A required field is a demand
// in the first and an offer in the second.
type schemaWalk struct {
	surface
	named     map[string]gjson.Result
	seen      map[string]bool
	isRequest bool
}

func (w schemaWalk) describeRequest(subject string, operation gjson.Result) {
	if strings.Contains(operation.Get("security").Raw, "{}") {
		w.offer(subject, "open without a key")
	}
	for _, parameter := range operation.Get("parameters").Array() {
		name := parameter.Get("in").Str + " parameter " + parameter.Get("name").Str
		w.offer(subject, "%s", name)
		if parameter.Get("required").Bool() {
			w.demand(subject, "%s", name)
		}
		w.describeSchema(subject+" "+name, parameter.Get("schema"))
	}
	if operation.Get("requestBody.required").Bool() {
		w.demand(subject, "a body")
	}
	w.describeBody(subject+" request", operation.Get("requestBody"))
}

func (w schemaWalk) describeBody(subject string, body gjson.Result) {
	for mediaType, content := range body.Get("content").Map() {
		w.describeSchema(subject+" "+mediaType, content.Get("schema"))
	}
}

func (w schemaWalk) describeSchema(subject string, schema gjson.Result) {
	keywords := schema.Map()
	if reference, ok := keywords["$ref"]; ok {
		name := path.Base(reference.Str)
		w.offer(subject, "is %s", name)
		if !w.seen[name] {
			w.seen[name] = true
			w.describeSchema(name, w.named[name])
		}
	}
	for _, keyword := range []string{"type", "format"} {
		if value, ok := keywords[keyword]; ok {
			w.offer(subject, "%s %s", keyword, value)
		}
	}
	// A type is still on offer once it has become one of several.
	for _, alternative := range schema.Get("anyOf.#.type").Array() {
		w.offer(subject, "type %s", alternative)
	}
	for _, value := range keywords["enum"].Array() {
		w.offer(subject, "value %s", value)
	}
	for _, field := range keywords["required"].Array() {
		if !w.isRequest {
			w.offer(subject, "always has %s", field)
		}
	}
	if w.isRequest {
		w.describeDemands(subject, keywords)
	}

	for field, inner := range keywords["properties"].Map() {
		w.offer(subject+"."+field, "field")
		w.describeSchema(subject+"."+field, inner)
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if keywords[keyword].IsObject() {
			w.describeSchema(subject+"[]", keywords[keyword])
		}
	}
	for _, keyword := range []string{"anyOf", "allOf"} {
		for i, inner := range keywords[keyword].Array() {
			w.describeSchema(fmt.Sprintf("%s %s %d", subject, keyword, i), inner)
		}
	}
}

func (w schemaWalk) describeDemands(subject string, keywords map[string]gjson.Result) {
	for _, field := range keywords["required"].Array() {
		w.demand(subject, "field %s", field)
	}
	if keywords["enum"].Exists() {
		w.demand(subject, "a listed value")
	}
	if keywords["additionalProperties"].Type == gjson.False {
		w.demand(subject, "no unknown field")
	}
	wordings := map[string]string{
		"type": "type ", "pattern": "pattern ",
		"minimum": atLeast, "minLength": atLeast, "maximum": atMost, "maxLength": atMost,
	}
	for keyword, wording := range wordings {
		if value, ok := keywords[keyword]; ok {
			w.demand(subject, "%s%s", wording, value)
		}
	}
}
