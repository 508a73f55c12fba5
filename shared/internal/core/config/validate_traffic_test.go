package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
)

func TestRulesThatGoRoundASplitAreNamedInTheirOrder(t *testing.T) {
	_, source, err := config.Parse([]byte(`
traffic: {refunds: {v1: 1, v2: 1}, sales: {v2: 1}}
rules:
  - {name: second_side, match: {sender: a}, target: v2}
  - {name: disabled, match: {sender: b}, target: v1, enabled: false}
  - {name: elsewhere, match: {sender: c}, target: v3}
  - {name: first_side, match: {sender: d}, target: v1}
`))
	require.NoError(t, err)
	require.Len(t, source.Warnings, 3)
	assert.Contains(t, source.Warnings[0], `"second_side" names v2, so traffic.refunds`)
	assert.Contains(t, source.Warnings[1], `"first_side" names v1, so traffic.refunds`)
	assert.Contains(t, source.Warnings[2], `"second_side" names v2, so traffic.sales`)
}
