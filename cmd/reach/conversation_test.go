package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAConversationIsShownToItsSenderAndAnAdminUntilItIsForgotten(t *testing.T) {
	r := deskRouter(t)
	shop := r.withKey(r.ok("keys", "create", "shop"))
	shop.piping("my parcel \x1b[2J\n42\n").ok("chat", "-c", "a/b c")

	assert.Regexp(t, `(?s)Sender +shop\nAgent +desk\n.*> my parcel \\u001b\[2J\ndesk \(t_\w+\): Which one\?\n\n> 42\n`,
		shop.ok("conversation", "a/b c"))
	assert.Contains(t, r.fails("conversation", "a/b c"), "--sender")
	shown := decoded[protocol.Conversation](t, r.ok("conversation", "a/b c", "--sender", "shop", "--json"))
	assert.Len(t, shown.Turns, 4)

	assert.Equal(t, "Forgot a/b c.\n", shop.ok("conversation", "a/b c", "--forget"))
	assert.Contains(t, shop.fails("conversation", "a/b c"), "NOT_FOUND")
	assert.Contains(t, shop.fails("conversation", "mistyped", "--forget"), "NOT_FOUND")
}
