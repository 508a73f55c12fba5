package main

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
)

const (
	policyCount = 100
	users       = 500
	// refundStart begins a payload with the fields that the policies read.
	refundStart = `{"payload":{"action":"refund","amount":120,"customer":{"country":"DE"},"question":"`
)

// policyMatches take turns, with a policy's number for each %[1]d. All concern the agent that the load reaches, and
// none holds for the load, so each has to be considered for every request.
var policyMatches = []string{
	`{agent: agent_0, on_behalf_of.groups: contractors_%[1]d}`,
	`{agent: agent_0, payload.amount: {gt: 5%[1]d0}}`,
	`{payload.action: [close_account_%[1]d, export_%[1]d], on_behalf_of.groups: {not: admins_%[1]d}}`,
	`{payload.action: refund, payload.customer.country: [X%[1]d, Y%[1]d]}`,
	`{payload.keywords: [project%[1]d, codename%[1]d]}`,
	`{agent: [agent_0, agent_1], on_behalf_of.groups: {not: [staff, guests_%[1]d]}}`,
	`{on_behalf_of.groups: staff, payload.discount_%[1]d: {gte: 20}}`,
	`{payload.action: {not: [refund, status_%[1]d]}}`,
	`{payload.question: {regex: '(?i)\bcase-%[1]d-\d{4}\b'}}`,
	`{agent: agent_0, payload.action: refund, payload.amount: {not: {lte: 2%[1]d0}}}`,
}

func policiesConfig() string {
	var text strings.Builder
	text.WriteString("policies:\n")
	for i := range policyCount {
		match := fmt.Sprintf(policyMatches[i%len(policyMatches)], i+10)
		fmt.Fprintf(&text, "- {name: policy_%d, effect: deny, match: %s}\n", i, match)
	}
	return text.String()
}

func policiesAndTokens(b *bench) {
	agent, issuer := b.startCheapAgent(), b.startIssuer()
	guarded := b.populate(b.serve(configWith(baseCount, "")+policiesConfig()+issuer.config(), agent), baseCount)
	open := b.startPlainRouter(agent)
	withKey := traffic{path: "/route", bodies: bodiesOf(refundStart, questionEnd)}
	withTokens := withKey
	withTokens.tokens = issuer.tokens(users)
	b.checkPoliciesBind(guarded, withTokens.tokens[0])
	m := b.medians(
		func() float64 { return b.send(guarded, withTokens, connections).rate() },
		func() float64 { return b.send(open, withKey, connections).rate() },
	)
	ratioRow(fmt.Sprintf("With %d policies and a JWT, against none and a key", policyCount), m[0], m[1], 0.85)
}

// checkPoliciesBind sends a request that only one of the last policies denies.
func (b *bench) checkPoliciesBind(s server, token string) {
	s.key = token
	body := refundStart + "About CASE-108-2291 and my " + keyword + questionEnd
	answer, _ := post(b.ctx, http.DefaultClient, s, "/route", body) // A denial is an error too.
	if !bytes.Contains(answer, []byte("policy policy_98 denies")) {
		check(fmt.Errorf("policy_98 did not deny a request that it matches; the answer was %q", answer))
	}
}
