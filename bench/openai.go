package main

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	completionsPath = "/v1/chat/completions"
	usageJSON       = `{"prompt_tokens":250,"completion_tokens":16,"total_tokens":266}`
)

//go:embed openai.lua
var openAIScript string

// model is one of the upstream's two. nginx cannot read a request's body, so each has a base URL of its own.
type model struct {
	name     string
	streamed bool
}

var models = []model{{name: "whole"}, {name: "streamed", streamed: true}}

func (m model) basePath() string { return "/" + m.name + "/v1" }

// location gives the Go agent's answer as a completion, or as a chunk for each word.
func (m model) location() string {
	answer := gjson.GetBytes(reply, "payload.answer").Str
	const start = `{"id":"chatcmpl-1","object":%q,"created":1700000000,"model":"small","choices":[%s]%s}`
	if !m.streamed {
		choice := fmt.Sprintf(`{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}`, answer)
		body := fmt.Sprintf(start, "chat.completion", choice, `,"usage":`+usageJSON)
		return fixedReply(m.basePath(), "application/json", body)
	}
	var events strings.Builder
	chunk := func(choice, more string) {
		fmt.Fprintf(&events, "data: "+start+"\n\n", "chat.completion.chunk", choice, more)
	}
	chunk(`{"index":0,"delta":{"role":"assistant","content":""}}`, "")
	for _, word := range strings.SplitAfter(answer, " ") {
		chunk(fmt.Sprintf(`{"index":0,"delta":{"content":%q}}`, word), "")
	}
	chunk(`{"index":0,"delta":{},"finish_reason":"stop"}`, "")
	chunk("", `,"usage":`+usageJSON)
	return fixedReply(m.basePath(), eventStream, events.String()+"data: [DONE]\n\n")
}

// chats are first turns of 1 KB. Each answer must bring the last word and the usage, and a stream its end.
func (m model) chats(path string, length time.Duration) traffic {
	options, expected := "", `"noon.", "total_tokens"`
	if m.streamed {
		options, expected = `"stream":true,"stream_options":{"include_usage":true},`, expected+`, "[DONE]"`
	}
	start := fmt.Sprintf(`{"model":%q,%s"messages":[{"role":"user","content":"SERIALNUMBER `, m.name, options)
	return traffic{
		path: path, bodies: bodiesOf(start, `"}]}`), length: length,
		lua: "local expected = {" + expected + "}\n" + openAIScript,
	}
}

// gateway is a server between a chat client and the models.
type gateway struct {
	server
	name string
	// byPath says that the path chooses the model, since the server reads no body.
	byPath bool
	// round is how long its rate is measured.
	round time.Duration
}

func (g gateway) path(m model) string {
	if g.byPath {
		return "/" + m.name + completionsPath
	}
	return completionsPath
}

// shortRound is for a scenario with many measurements.
func (b *bench) shortRound() time.Duration { return max(b.round*2/5, time.Second) }

func openAIDoor(b *bench) {
	upstream := b.startFixedReplies(models[0].location() + models[1].location())
	gateways := []gateway{
		{server: b.startChatRouter(upstream), round: b.shortRound()},
		{server: b.startCaddy(upstream), name: "Caddy", byPath: true, round: b.shortRound()},
	}
	if b.liteLLM != "" {
		// It would answer too few requests in a short round.
		gateways = append(gateways, gateway{server: b.startLiteLLM(upstream), name: "LiteLLM", round: b.round})
	}
	for _, m := range models {
		rates, delays := b.chatRates(gateways, m), b.addedChatDelays(gateways, m, upstream)
		what := "`/v1/chat/completions`"
		if m.streamed {
			what += ", streamed"
		}
		for i := 1; i < len(gateways); i++ {
			const format = "%s; adds %.2f against %.2f ms"
			measured := fmt.Sprintf(format, ratio(rates[0], rates[i]), delays[0], delays[i])
			unjudgedRow(what+", against "+gateways[i].name, measured)
		}
	}
}

func (b *bench) startChatRouter(upstream upstream) server {
	s := b.serve("router: {}\n", upstream)
	for _, m := range models {
		b.register(s, protocol.Registration{
			ID: m.name, Format: protocol.FormatOpenAI, Model: "small", Endpoint: m.basePath(),
		})
	}
	return b.withKey(s)
}

func (b *bench) chatRates(gateways []gateway, m model) []float64 {
	var measurements []func() float64
	for _, g := range gateways {
		chats := m.chats(g.path(m), g.round)
		measurements = append(measurements, func() float64 {
			f := b.send(g.server, chats, connections)
			f.Requests += connections // A slow server has done much of the work for those that are open at the end.
			return f.rate()
		})
	}
	return b.medians(measurements...)
}

// addedChatDelays gives the milliseconds that each gateway adds to the median time until an answer's end.
func (b *bench) addedChatDelays(gateways []gateway, m model, upstream upstream) (delays []float64) {
	median := func(g gateway) float64 {
		return b.send(g.server, m.chats(g.path(m), b.shortRound()), 1).MedianUS / 1000
	}
	direct := median(gateway{server: upstream.direct(), byPath: true})
	for _, g := range gateways {
		delays = append(delays, median(g)-direct)
	}
	return delays
}
