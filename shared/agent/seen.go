package agent

import "github.com/hashicorp/golang-lru/v2/simplelru"

// A message is repeated within minutes, so remembering the newest ones is enough to recognize a repeat.
const (
	rememberedMessages = 10_000
	rememberedBytes    = 32 << 20
)

// seenMessages remembers the keys of handled messages, each with its reply if it had one.
// It is not safe for concurrent use.
type seenMessages struct {
	replies *simplelru.LRU[string, []byte]
	bytes   int
}

func newSeenMessages() *seenMessages {
	m := &seenMessages{}
	onEvict := func(_ string, reply []byte) { m.bytes -= len(reply) }
	m.replies, _ = simplelru.NewLRU(rememberedMessages, onEvict) // fails only for a size below one
	return m
}

func (m *seenMessages) lookup(key string) (reply []byte, known bool) { return m.replies.Get(key) }

func (m *seenMessages) add(key string, reply []byte) {
	m.replies.Remove(key)
	m.replies.Add(key, reply)
	m.bytes += len(reply)
	for m.bytes > rememberedBytes {
		m.replies.RemoveOldest()
	}
}
