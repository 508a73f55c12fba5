package match

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestWordsMatchOnlyWhole(t *testing.T) {
	for _, tc := range []struct {
		words        string
		hits, misses []string
	}{
		{`"hello"`,
			[]string{`"hello"`, `"Oh, HELLO!"`, `"说hello吧"`, `"ｈｅｌｌｏ"`, `{"a":["Othello","hello"]}`},
			[]string{`"Othello"`, `"hellos"`, `"hello_world"`, `"hello2"`, `"helloé"`, `"hel lo"`, `{"hello":1}`}},
		{`["你好","发票"]`, []string{`"你好吗"`, `"开發票吧"`}, []string{`"你很好"`}},
		{`" good  morning"`, []string{`"Good\nmorning."`}, []string{`"good mornings"`, `"goodmorning"`}},
		{`"c++"`, []string{`"I use C++."`}, []string{`"abc++"`, `"c"`}},
		{`"кот"`, []string{`"Кот спит"`}, []string{`"который"`}},
		{`"환불"`, []string{`"환불을 원해요"`}, []string{`"환자"`}},
		{`"don't"`, []string{`"I don’t know"`}, []string{`"dont"`}},
		{`404`, []string{`"error 404"`}, []string{`"4040"`}},
		{`{"not":"hello"}`, []string{`"Othello"`}, []string{`"hello"`}},

		// These rules are about a field of that name.
		{`500`, []string{`{"words":500}`, `{"words":5e2}`, `{"words":[1,500]}`}, []string{`{"words":501}`}},
		{`{"gt":500}`, []string{`{"words":501}`}, []string{`{"words":500}`, `"501"`}},
		{`{"not":{"exists":true}}`, []string{`{}`}, []string{`{"words":1}`}},
		{`null`, []string{`{"words":null}`}, []string{`"null"`}},
	} {
		x := indexOf(t, `[{"name":"r","match":{"payload.words":`+tc.words+`}}]`)
		for _, payload := range tc.hits {
			assert.Len(t, matching(x, protocol.Envelope{Payload: []byte(payload)}), 1, "%s in %s", tc.words, payload)
		}
		for _, payload := range tc.misses {
			assert.Empty(t, matching(x, protocol.Envelope{Payload: []byte(payload)}), "%s in %s", tc.words, payload)
		}
	}
}

func TestWordsAndKeywordsShareAnIndex(t *testing.T) {
	x := indexOf(t, `[
		{"name":"a_word","match":{"payload.words":"hello"}},
		{"name":"b_phrase","match":{"payload.words":"hello there"}},
		{"name":"c_longer","match":{"payload.words":"othello"}},
		{"name":"d_keyword","match":{"payload.keywords":"hello"}}]`)
	play := protocol.Envelope{Payload: []byte(`"Othello"`)}
	assert.Equal(t, []string{"c_longer", "d_keyword"}, matching(x, play))
	assert.Equal(t, `the payload has none of the words "hello"`, x.Misses(&play, nil, 1)[0].Reason)
	assert.Equal(t, map[string][]string{"b_phrase": {"a_word"}}, x.ShadowedBy())
}
