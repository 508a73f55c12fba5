package prose

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestRender(t *testing.T) {
	envelope, err := protocol.ParseEnvelope([]byte(`{
		"msg_id": "m1", "sender": "shop", "intent": "refund", "priority": "high", "allow_tools": false,
		"labels": {"tier": "gold"},
		"context": {"summary": "The parcel was late.", "history": ["快递到哪了", "Tomorrow."]},
		"payload": {"question": "Can I get my money back?", "order": {"id": 12345678901234567890, "paid": true},
			"note": "first\n- paid: false", "coupon": null}}`))
	require.NoError(t, err)
	assert.Equal(t, `This is a request from shop about refund. It is urgent. Its tier is gold. `+
		`Answer without calling any tools.

What is known so far:
- summary: The parcel was late.
- history:
  - 快递到哪了
  - Tomorrow.

Details:
- order:
  - id: 12345678901234567890
  - paid: true
- note: first
  - paid: false
- coupon: (none)

Can I get my money back?`, Render(envelope))
}

func TestPayload(t *testing.T) {
	for payload, want := range map[string]string{
		`"hello"`: "hello", `{"text":"hello"}`: "hello", `1.50`: "1.50", `null`: "", `{}`: "",
		`[1,"a"]`: "Details:\n- 1\n- a", `{"question":7}`: "Details:\n- question: 7",
	} {
		assert.Equal(t, want, Payload([]byte(payload)), payload)
	}
}
