package slots_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
)

func TestOnlyWhatASchemaRefusesIsSurplus(t *testing.T) {
	const alternatives = `{"oneOf":[{"properties":{"a":{"type":"integer"}},"additionalProperties":false},
		{"properties":{"b":{"type":"integer"}},"additionalProperties":false}]}`
	for _, c := range []struct{ schema, payload, want string }{
		{`{"properties":{"a":{"type":"string"}}}`, `{"a":null,"b":null,"c":1}`, `{"b":null,"c":1}`},
		{`{"properties":{"a":{"type":"string"}}}`, `{"a":1}`, `{"a":1}`},
		{`{"properties":{"a":{"items":{"type":"string"}}}}`, `{"a":[null]}`, `{"a":[null]}`},
		{`{"properties":{"a":{"additionalProperties":false}}}`, `{"a":{"b":1}}`, `{"a":{"b":1}}`},
		{`{"properties":{"n":{}},"additionalProperties":false}`, `{"a.\"b":1,"n":1.50}`, `{"n":1.50}`},
		{alternatives, `{"a":1,"b":1}`, `{"a":1,"b":1}`},
	} {
		got, _ := slots.NewCache().WithoutSurplus([]byte(c.schema), []byte(c.payload))
		assert.Equal(t, c.want, string(got), c.schema)
	}
}
