package openapi

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// schema is the part of JSON Schema 2020-12 that the API needs. The zero schema allows any value.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Format      string             `json:"format,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *float64           `json:"minimum,omitempty"`
	Maximum     float64            `json:"maximum,omitempty"`
	MinLength   int                `json:"minLength,omitempty"`
	MaxLength   int                `json:"maxLength,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	MinItems    int                `json:"minItems,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// Patterned holds the properties whose names match a pattern.
	Patterned map[string]*schema `json:"patternProperties,omitempty"`
	// Additional is a *schema or a bool.
	Additional any                `json:"additionalProperties,omitempty"`
	AnyOf      []*schema          `json:"anyOf,omitempty"`
	AllOf      []*schema          `json:"allOf,omitempty"`
	Defs       map[string]*schema `json:"$defs,omitempty"`
}

// durationPattern has the form of a duration. It leaves the names of the units to the parser.
const durationPattern = `^\s*([0-9.]+\s*|([0-9.]+\s*[smhdwSMHDW][A-Za-z]*\s*)+)$`

// catalog makes schemas, and keeps those of structs under their names.
type catalog struct {
	prefix string
	named  map[string]*schema
}

func newCatalog(prefix string) *catalog { return &catalog{prefix, map[string]*schema{}} }

// standalone returns a struct's schema as a document of its own.
func standalone(t reflect.Type) *schema {
	types := newCatalog("#/$defs/")
	root := types.object(t)
	root.Dialect = "https://json-schema.org/draft/2020-12/schema"
	root.Title = "Agent-Reach " + strings.ToLower(t.Name())
	root.Defs = types.named
	return root
}

func (c *catalog) schemaOf(t reflect.Type) *schema {
	// The JSON of these types is not what their Go kind suggests.
	switch t {
	case of[json.RawMessage]():
		return &schema{}
	case of[anyObject]():
		return &schema{Type: "object"}
	case of[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case of[protocol.Seconds]():
		withUnits := &schema{
			Type: "string", Pattern: durationPattern,
			Description: "Such as 30s, 1h30m or 7d. The router itself writes a number",
		}
		return &schema{
			AnyOf: []*schema{{Type: "number"}, withUnits}, Minimum: new(0.0),
			Description: "Seconds, with fractions if need be, or a duration such as 30s, 5m, 1h30m or 7d",
		}
	case of[protocol.Wait]():
		word := &schema{Type: "string", Enum: []string{"all", "first"}}
		return &schema{AnyOf: []*schema{word, {Type: "integer", Minimum: new(1.0)}}}
	case of[protocol.Target]():
		labels := map[string]*schema{"labels": c.schemaOf(of[map[string]string]())}
		return &schema{AnyOf: []*schema{
			{Type: "string", Description: "An agent's id, or role:<capability>"},
			{Type: "object", Properties: labels, Required: []string{"labels"}, Additional: false},
		}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return c.schemaOf(t.Elem())
	case reflect.Slice:
		return &schema{Type: "array", Items: c.schemaOf(t.Elem())}
	case reflect.Map:
		return &schema{Type: "object", Additional: c.schemaOf(t.Elem())}
	case reflect.Struct:
		name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
		if c.named[name] == nil {
			c.named[name] = c.object(t)
		}
		return &schema{Ref: c.prefix + name}
	case reflect.String:
		return &schema{Type: "string", Enum: enums[t]}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Float64:
		return &schema{Type: "number"}
	default:
		return &schema{Type: "integer"}
	}
}

// object returns a struct's schema. A field is required if it is always written.
func (c *catalog) object(t reflect.Type) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		s.Properties[name] = c.schemaOf(field.Type)
		if about, ok := descriptions[t.Name()+"."+name]; ok {
			s.Properties[name].Description = about
		}
		if options == "" {
			s.Required = append(s.Required, name)
		}
	}
	if slices.Contains(strictTypes, t) {
		s.Additional = false
	}
	if t == of[protocol.Config]() || t == of[protocol.Rule]() {
		s.Patterned = map[string]*schema{
			"^[xX]-": {Description: "Ignored at the top of a document: a place for anchors"},
		}
	}
	c.refine(t, s)
	return s
}

// refine adds what the router's parsers know and a type's fields do not show.
func (c *catalog) refine(t reflect.Type, s *schema) {
	switch t {
	case of[protocol.Envelope]():
		s.Additional = true
		ids := []string{"msg_id", "correlation_id", "trace_id", "task_id", "parent_task_id", "sender", "intent"}
		for _, id := range ids {
			s.Properties[id].MaxLength = protocol.MaxIDBytes
		}
		s.Properties["protocol_version"].Pattern = `^1(\..*)?$`
		s.Properties["timeout"].Maximum = float64(protocol.MaxTaskTimeout)
		s.Properties["context"].Type = "object"
		// These have no type, because a value of another shape is passed on as an unknown field.
		s.Properties["stream"] = &schema{Description: "true asks the agent to send its answer in pieces"}
		s.Properties["delta"] = &schema{Description: "In an event, a piece of the answer: {seq, text}, with seq from 1"}
		s.Properties["usage"] = &schema{Description: "In a reply, {input_tokens, output_tokens, cost} of the attempt"}
		s.Properties["on_behalf_of"] = &schema{
			Description: "The end user: {id, groups, issuer}. A key may state id; the rest comes only from a token",
		}
	case of[protocol.Metadata](), of[protocol.Error]():
		s.Additional = true
	case of[errorEnvelope]():
		fields := map[string]*schema{"msg_type": {Enum: []string{"error"}}, "payload": c.schemaOf(of[protocol.Error]())}
		isError := &schema{Type: "object", Required: []string{"msg_type"}, Additional: true, Properties: fields}
		*s = schema{AllOf: []*schema{c.schemaOf(of[protocol.Envelope]()), isError}}
	case of[protocol.Rule](), of[protocol.Registration]():
		s.Required = nil // a rule's path or an agent's card may give the name
	case of[protocol.RouterConfig](), of[protocol.Config]():
		s.Properties["rules"] = c.listWith(of[protocol.Rule](), "name")
		s.Properties["agents"] = c.listWith(of[protocol.Registration](), "id")
	case of[protocol.BulkRequest]():
		s.Required = nil // A dry run needs no filter.
	case of[protocol.TaskFilter]():
		for _, name := range []string{"agent", "sender", "correlation_id", "msg_id", "error_code"} {
			s.Properties[name].MinLength = 1
		}
	case of[protocol.IntentExamples]():
		s.Properties["examples"].MinItems = 1
	case of[protocol.Registered]():
		s.Properties["heartbeat_interval"] = &schema{Type: "number", Description: "Seconds"} // It is never read.
	case of[protocol.RegistryConfig]():
		s.Properties["storage_backend"] = &schema{Description: "Accepted with a warning; it has no effect"}
	}
}

// listWith returns the schema of a list whose objects must each have the given field.
func (c *catalog) listWith(item reflect.Type, field string) *schema {
	items := c.schemaOf(item)
	items.Required = []string{field}
	return &schema{Type: "array", Items: items}
}
