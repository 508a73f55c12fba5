package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func BenchmarkAHundredPoliciesThatAllowTheCall(b *testing.B) {
	matches := []string{
		`{agent: refunds, on_behalf_of.groups: contractors_%d}`, `{payload.amount: {gt: 5%d0}}`,
		`{payload.action: refund, payload.customer.country: X%d}`, `{payload.keywords: project%d}`,
		`{payload.discount_%d: {gte: 20}}`, `{payload.action: {not: [refund, status_%d]}}`,
		`{payload.question: {regex: '(?i)\bcase-%d-\d{4}\b'}}`,
	}
	var yaml strings.Builder
	for i := range 100 {
		fmt.Fprintf(&yaml, "- {name: p%d, effect: deny, match: %s}\n", i, fmt.Sprintf(matches[i%len(matches)], i))
	}
	set := policies(b, yaml.String())
	const payload = `{"action":"refund","amount":120,"customer":{"country":"DE"},"question":%q}`
	question := strings.Repeat("The kettle came with a crack in its case. ", 24)
	work := taskOf(protocol.Envelope{Payload: fmt.Appendf(nil, payload, question)})
	require.True(b, set.For(work).Rule(refunds).Allows())
	b.ReportAllocs()
	for b.Loop() {
		set.For(work).Rule(refunds)
	}
}
