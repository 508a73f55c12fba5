package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/eval"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestMaxMovedFailsADryRunThatMovesTooMuch(t *testing.T) {
	r := shopRouter(t)
	moving := r.piping(strings.Replace(shopConfig, "echo", "stock", 1))
	_, notes := moving.exits(0, "apply", "-", "--dry-run", "--max-moved", "0")
	assert.Contains(t, notes, "--max-moved checked nothing")

	r.ok("send", "my order")
	stdout, stderr := moving.exits(exitFailure, "apply", "-", "--dry-run", "--max-moved", "0", "--json")
	assert.Len(t, decoded[protocol.Applied](t, stdout).Replay.Changed, 1)
	assert.Contains(t, stderr, "1 of 1 recent request would move, which is more than --max-moved 0")
	moving.ok("apply", "-", "--dry-run", "--max-moved", "1")
	moving.exits(exitUsage, "apply", "-", "--max-moved", "1")
	assert.Equal(t, "echo", r.targetOfOrders())
}

func TestMinAccuracyFailsBelowItsShare(t *testing.T) {
	r := emptyRouter(t)
	r.piping(shopIntents).ok("apply", "-")
	for _, half := range []string{
		"text,intent\nwhere is my parcel,parcel\ntrack my parcel,refund",
		`{"turns": [{"text": "where is my parcel", "intent": "parcel"}, ` +
			`{"text": "track my parcel", "intent": "refund"}]}`,
	} {
		for _, share := range []string{"0.5", "50", "50 %", "1%"} {
			r.piping(half).ok("eval", "-", "--min-accuracy", share)
		}
		for _, share := range []string{"0.51", "51", "51%", "1"} {
			assert.Contains(t, r.piping(half).fails("eval", "-", "--min-accuracy", share), "50.0% (1 of 2) is below")
		}
	}
	for _, share := range []string{"101", "-1", "NaN", "high", ""} {
		r.exits(exitUsage, "eval", "-", "--min-accuracy", share)
	}
	assert.Contains(t, r.piping("text,intent\n秋天的诗,").fails("eval", "-", "--min-accuracy", "0.9"), "nothing to measure")
}

func TestEvalNamesTheLabelsThatTheRouterDoesNotKnow(t *testing.T) {
	r := emptyRouter(t)
	r.piping(shopIntents).ok("apply", "-")
	phrases := r.piping("text,intent\ntrack my parcel,Parcel\nrefund my money,refunds\nI want a refund,refunds\n秋天,oos")
	assert.Regexp(t, `(?s)Accuracy +100.0%.*2 +refunds +3 +did you mean refund\?.*1 +oos +5 +leave the intent empty`,
		phrases.ok("eval", "-"))
	assert.Contains(t, phrases.fails("eval", "-", "--min-accuracy", "0.9"),
		"25.0% (1 of 4), with the 3 whose label the router does not know counted as wrong")

	talk := `{"turns": [{"text": "track my parcel", "intent": "parcel"}, {"text": "a refund", "intent": "refnud"}]}`
	report := decoded[eval.ConversationReport](t, r.piping(talk).ok("eval", "-", "--json"))
	assert.Equal(t, eval.UnknownLabels{{Label: "refnud", Count: 1, Line: 1, Meaning: "refund"}}, report.UnknownLabels)
	assert.Empty(t, report.Misses)

	_, notes := phrases.withKey(r.ok("keys", "create", "app", "--role", "client")).exits(0, "eval", "-")
	assert.Contains(t, notes, "may not read the config")
}
