package slots

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const orderSchema = `{
	"type": "object", "required": ["order_id", "amount"], "additionalProperties": false,
	"properties": {
		"order_id": {"type": "string"},
		"amount": {"type": "number", "maximum": 9007199254740992, "multipleOf": 0.01},
		"items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
		"contact": {"anyOf": [{"required": ["email"]}, {"required": ["phone"]}]}
	},
	"$defs": {"item": {"required": ["sku"]}}
}`

func TestCheckNamesTheSlots(t *testing.T) {
	schema, err := Compile([]byte(orderSchema))
	require.NoError(t, err)
	require.NoError(t, schema.Check([]byte(`{"order_id": "7", "amount": 19.99}`)))
	for payload, want := range map[string]string{
		``:                                       "payload.amount is required; payload.order_id is required",
		`"hello"`:                                "payload: got string, want object",
		`{"order_id": 7, "amount": 1}`:           "payload.order_id: got number, want string",
		`{"order_id": "7", "amount": 1, "x": 1}`: "payload.x is not allowed",
		`{"order_id": "7", "amount": 1, "items": [{}]}`: "payload.items.0.sku is required",
		`{"order_id": "7", "amount": 1, "contact": {}}`: "either payload.contact.email is required " +
			"or payload.contact.phone is required",
		`{"order_id": "7", "amount": 9007199254740993}`: "payload.amount: " +
			"must be at most 9007199254740992, got 9007199254740993",
		`{"order_id": "7", "amount": 0.015}`: "payload.amount: must be a multiple of 0.01, got 0.015",
		`{"order_id": "7", "amount": 1e999999999}`: "payload.amount: " +
			"a number's length and exponent may be 1000 at most",
	} {
		assert.Equal(t, protocol.Errorf(protocol.CodeInvalidParams, "%s", want), schema.Check([]byte(payload)))
	}
}

func TestMessageIsBounded(t *testing.T) {
	payload := map[string]int{}
	for i := range 500 {
		payload[fmt.Sprint(i, strings.Repeat("x", 1000))] = i
	}
	data, err := json.Marshal(payload)
	require.NoError(t, err)
	err = NewCache().Check([]byte(orderSchema), data)
	require.ErrorContains(t, err, "and 494 more")
	assert.Less(t, len(err.Error()), 2000)
}

func TestReferencesAreNeverLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a reference was fetched")
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "other.json")
	require.NoError(t, os.WriteFile(file, []byte(`{}`), 0o600))
	for _, keyword := range []string{"$ref", "$schema"} {
		for _, target := range []string{server.URL, "file://" + filepath.ToSlash(file)} {
			_, err := Compile(fmt.Appendf(nil, `{%q: %q}`, keyword, target))
			require.ErrorContains(t, err, "never loaded")
		}
	}
	_, err := Compile([]byte(`{"$ref": "other.json"}`))
	require.ErrorContains(t, err, `"other.json"`)
	_, err = Compile([]byte(`{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}`))
	require.NoError(t, err, "the drafts are built in")
}

func TestBadSchemasSayWhy(t *testing.T) {
	for schema, want := range map[string]string{
		`{"required": "id"}`:      "schema.required",
		`{"pattern": "("}`:        "schema.pattern",
		`{"maximum": 1e99999999}`: "schema.maximum",
		`{"$ref": "#/$defs/no"}`:  "$defs/no",
		`{`:                       "not JSON",
	} {
		_, err := Compile([]byte(schema))
		assert.ErrorContains(t, err, want)
	}
}

func TestCacheIsBoundedAndConcurrent(t *testing.T) {
	cache := NewCache()
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for i := range cacheSize / 3 {
				schema := fmt.Appendf(nil, `{"const": %d}`, 4*i+worker)
				assert.NoError(t, cache.Check(schema, fmt.Append(nil, 4*i+worker)))
				assert.Error(t, cache.Check(schema, []byte("-1")))
			}
		})
	}
	workers.Wait()
	assert.Equal(t, cacheSize, cache.schemas.Len())
	assert.NoError(t, cache.Check(nil, []byte("1")))
	assert.Equal(t, protocol.CodeInvalidConfig, protocol.CodeOf(cache.Check([]byte(`{"type": 1}`), []byte("1"))))
}
