package conversation

import (
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/phrase"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	maxQuestions  = 50
	maxUnanswered = 10
	maxSessions   = 20
	maxFallbacks  = 8

	// The record grows with router.context_quota between these two. Below the first, routing still needs its evidence,
	// and above the second the history would not fit in an envelope.
	defaultQuota, largestQuota = 4_000, 64_000
	// smallestQuota keeps a tiny quota from cutting ordinary turns to pieces.
	smallestQuota = 1_000
	// defaultExchanges of the shortest kind about fill the default quota.
	defaultExchanges = 30
)

type bounds struct {
	exchanges int
	// exchangeCharacters leaves one exchange smaller than the quota. Otherwise one long answer would hide all history.
	exchangeCharacters int
	// allCharacters is more than the quota, so that a summarizer, or an agent that gets only its own turns, has more
	// to draw on.
	allCharacters     int
	carriedCharacters int
}

func boundsOf(quota int) bounds {
	quota = min(max(quota, smallestQuota), largestQuota)
	size := max(quota, defaultQuota)
	return bounds{
		exchanges: defaultExchanges * size / defaultQuota, exchangeCharacters: quota * 3 / 4,
		allCharacters: 2 * size, carriedCharacters: size,
	}
}

// keepWithin forgets what was answered longest ago, until the conversation is within its bounds.
func (c *Conversation) keepWithin(limits bounds) {
	characters := 0
	for _, exchange := range c.Exchanges {
		characters += exchange.characters()
	}
	for len(c.Exchanges) > limits.exchanges || characters > limits.allCharacters {
		oldest := slices.MinFunc(c.Exchanges, func(a, b Exchange) int { return a.AnsweredAt.Compare(b.AnsweredAt) })
		characters -= oldest.characters()
		remove(&c.Exchanges, func(e Exchange) bool { return e.sameRound(oldest.Source) })
	}
	c.Questions = last(c.Questions, maxQuestions)
	if len(c.Sessions) > maxSessions {
		earlier := func(a, b string) int { return c.Sessions[a].At.Compare(c.Sessions[b].At) }
		delete(c.Sessions, slices.MinFunc(slices.Sorted(maps.Keys(c.Sessions)), earlier))
	}
}

func (e Exchange) characters() int {
	return utf8.RuneCountInString(e.Text) + utf8.RuneCountInString(e.Answer)
}

// cutTo shortens the exchange until its two messages have at most limit characters as JSON, escapes included.
func (e *Exchange) cutTo(limit int) {
	text, answer := shortenBoth(e.Text, e.Answer, limit) // A huge text is gone through only once.
	for share := limit; share > 1; share = share * 9 / 10 {
		e.Text, e.Answer = shortenBoth(text, answer, share)
		if sharedctx.Fits(jsontext.Raw(e.appendMessages(nil)), limit) {
			return
		}
	}
}

// shortenBoth cuts two texts to limit characters in all. Each gets half, plus what the other does not use.
func shortenBoth(text, answer string, limit int) (string, string) {
	text = phrase.Shorten(text, max(limit/2, limit-utf8.RuneCountInString(answer)))
	return text, phrase.Shorten(answer, limit-utf8.RuneCountInString(text))
}

// FitLastExchange shortens the newest exchange of a briefing's context to the room that the rest of the context leaves
// in the quota. Trimming would drop it whole, and all older ones with it.
func FitLastExchange(context json.RawMessage, quota int) json.RawMessage {
	entries := gjson.GetBytes(context, "history").Array()
	if len(entries) < 2 {
		return context
	}
	const leastUseful = 200 // In fewer characters, little but the names of the JSON fields would be left.
	rest := sharedctx.WithoutHistory(context)
	room := sharedctx.RoomForHistory(rest, quota)
	if room < leastUseful {
		return context
	}
	request, reply := messageOf(entries[len(entries)-2]), messageOf(entries[len(entries)-1])
	exchange := Exchange{Text: request.Content, Answer: reply.Content, Agent: reply.Agent}
	exchange.cutTo(room)
	if exchange.Text == request.Content && exchange.Answer == reply.Content {
		return context
	}
	var history []message
	for _, entry := range entries[:len(entries)-2] {
		history = append(history, messageOf(entry))
	}
	request.Content, reply.Content = exchange.Text, exchange.Answer
	return sharedctx.PrependHistory(rest, jsontext.Raw(append(history, request, reply)))
}

func messageOf(entry gjson.Result) message {
	role := protocol.Speaker(entry.Get("role").Str)
	return message{Role: role, Content: entry.Get("content").Str, Agent: entry.Get("agent").Str}
}
