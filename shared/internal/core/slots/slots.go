// Package slots checks the fields of a payload (its slots) against the JSON Schema of the capability it asks for.
package slots

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/third_party/jsonschema"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// location is the schema's own URL. It has a path, so that a relative reference resolves to another document, which
// the compiler then refuses to load.
const location = "slots:///schema.json"

// maxDigits bounds a number's length and its exponent. Numbers are compared exactly, so a short one such as
// 1e99999999 would otherwise take minutes.
const maxDigits = 1000

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
}

// Compile reads a schema, of draft 2020-12 unless its $schema names another. It never loads a
// remote or file reference.
func Compile(schema json.RawMessage) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	if path, found := findHugeNumber(document); found {
		return nil, errors.New(hugeNumber(slotName("schema", path)))
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // This loader knows no scheme, so it loads nothing.
	if err := compiler.AddResource(location, document); err != nil {
		return nil, compileError(err)
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, compileError(err)
	}
	return &Schema{compiled: compiled}, nil
}

func compileError(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("the schema refers to %q, and outside references are never loaded: copy it into $defs",
			shorten(strings.TrimPrefix(load.URL, "slots:///")))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = invalid.Err
	}
	return fmt.Errorf("not a valid JSON Schema: %s", describe("schema", err))
}

// Check returns an INVALID_PARAMS error that names the fields of payload that do not fit the schema.
// An absent payload is checked as an empty object, so that the error names what it lacks.
func (s *Schema) Check(payload json.RawMessage) error {
	if len(payload) == 0 {
		payload = json.RawMessage("{}")
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(payload))
	if err != nil {
		return protocol.Errorf(protocol.CodeInvalidParams, "payload is not JSON: %v", err)
	}
	if path, found := findHugeNumber(value); found {
		return protocol.Errorf(protocol.CodeInvalidParams, "%s", hugeNumber(slotName("payload", path)))
	}
	if err := s.compiled.Validate(value); err != nil {
		return protocol.Errorf(protocol.CodeInvalidParams, "%s", describe("payload", err))
	}
	return nil
}

func hugeNumber(slot string) string {
	return fmt.Sprintf("%s: a number's length and exponent may be %d at most", slot, maxDigits)
}

func findHugeNumber(value any) (path []string, found bool) {
	switch value := value.(type) {
	case json.Number:
		at := strings.IndexAny(string(value), "eE")
		if at >= 0 {
			exponent, err := strconv.Atoi(string(value[at+1:]))
			found = err != nil || exponent > maxDigits || exponent < -maxDigits
		}
		return nil, found || len(value) > maxDigits
	case []any:
		for i, item := range value {
			if path, found := findHugeNumber(item); found {
				return append([]string{strconv.Itoa(i)}, path...), true
			}
		}
	case map[string]any:
		for key, item := range value {
			if path, found := findHugeNumber(item); found {
				return append([]string{key}, path...), true
			}
		}
	}
	return nil, false
}

const cacheSize = 1024

// Cache keeps the most recently used schemas in compiled form. It is safe for concurrent use.
type Cache struct {
	schemas *lru.Cache[[sha256.Size]byte, *Schema]
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	schemas, _ := lru.New[[sha256.Size]byte, *Schema](cacheSize) // fails only for a size below one
	return &Cache{schemas: schemas}
}

// Check checks payload against schema, which it compiles unless it is cached. An absent schema admits every payload.
// A schema that does not compile gives INVALID_CONFIG.
func (c *Cache) Check(schema, payload json.RawMessage) error {
	if len(schema) == 0 {
		return nil
	}
	compiled, err := c.compile(schema)
	if err != nil {
		return protocol.Errorf(protocol.CodeInvalidConfig, "the capability's schema cannot be used: %v", err)
	}
	return compiled.Check(payload)
}

func (c *Cache) compile(schema json.RawMessage) (*Schema, error) {
	key := sha256.Sum256(schema)
	if compiled, ok := c.schemas.Get(key); ok {
		return compiled, nil
	}
	compiled, err := Compile(schema)
	if err == nil {
		c.schemas.Add(key, compiled)
	}
	return compiled, err
}
