package main

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// deskRouter sends talk of parcels to an agent that asks which one, unless it is told a number.
func deskRouter(t *testing.T) *testRouter {
	r := emptyRouter(t)
	r.piping(`rules: [{name: parcels, match: {payload.keywords: [parcel]}, target: desk}]`).ok("apply", "-")
	r.agent("desk", func(request protocol.Envelope) protocol.Envelope {
		if gjson.GetBytes(request.Payload, "question").Int() == 0 {
			return withPayload(`{"status":"input_required","question":"Which one?"}`)
		}
		return withPayload(`{"answer":"It has left.\n> and arrives today","carrier":"post"}`)
	})
	return r
}

const deskTranscript = `> my parcel
desk (rule parcels): Which one?
> 42
desk (it had asked): It has left.
  > and arrives today
`

func TestChatShowsWhoAnsweredAndWhy(t *testing.T) {
	r := deskRouter(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("my parcel\r\n42\r\n")
	require.NoError(t, err)
	inputs := []string{"my parcel\n42\n", "\uFEFF my parcel\r\n\r\n42", utf16, "my parcel\n42\n/QUIT\n43\n"}
	for _, input := range inputs {
		assert.Equal(t, deskTranscript, r.piping(input).ok("chat"), "%q", input)
	}
}

func TestAChatGoesOnWithTheCommandThatItPrinted(t *testing.T) {
	r := deskRouter(t)
	_, notes := r.piping("my parcel\n").exits(0, "chat", "--from", "ann")
	command := regexp.MustCompile("`reach (chat --from ann --conversation .*)`").FindStringSubmatch(notes)
	require.NotNil(t, command, notes)
	assert.Contains(t, r.piping("42\n").ok(strings.Fields(command[1])...), "It has left.")
}

func TestAnErrorDoesNotEndAChat(t *testing.T) {
	r := deskRouter(t)
	stdout, notes := r.piping("/why\na poem\n/why\n\xff\n/what\nmy parcel\n/why\n").exits(0, "chat")
	assert.Regexp(t, `(?s)Refusal +NO_ROUTE.*Which one\?.*why: rule parcels matched`, stdout)
	assert.Regexp(t, `(?s)no turn to explain.*Error: NO_ROUTE.*not UTF-8.*/new starts`, notes)

	assert.Contains(t, r.piping("a poem\n").fails("chat"), "no turn was answered")
	assert.Contains(t, r.piping(strings.Repeat("a", 2<<20)).fails("chat"), "over the limit of 1 MiB")
	assert.Empty(t, r.piping("").ok("chat"))
}

func TestANewConversationLeavesTheOldOneBehind(t *testing.T) {
	stdout, notes := deskRouter(t).piping("my parcel\n/new\n42\n").exits(0, "chat", "-c", "first", "--json")
	lines := strings.Split(strings.TrimSpace(stdout), "\n")
	require.Len(t, lines, 2)
	assert.Equal(t, "first", decoded[protocol.Envelope](t, lines[0]).CorrelationID)
	assert.Equal(t, protocol.CodeNoRoute, decoded[protocol.Envelope](t, lines[1]).Failure().Code)
	assert.Contains(t, notes, "--conversation first")
}

func TestAnInterruptEndsAChatThatWaitsForAnAgent(t *testing.T) {
	r := shopRouter(t)
	chatting, watching := r.piping("hi\nthere\n").start("chat", "--to", "slow"), r.start("tasks", "--watch")
	watching.stdout.await(t, "accepted")
	chatting.interrupt()
	assert.Equal(t, exitInterrupted, chatting.wait())
	assert.Contains(t, chatting.stderr.String(), "reach chat --to slow --conversation")
	assert.NotContains(t, chatting.stdout.String(), "there")
}

func TestAChatAnswersEachLineAsItComesAndCanBeInterruptedBetweenThem(t *testing.T) {
	r := shopRouter(t)
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	var shown screen
	code := make(chan int, 1)
	go func() {
		getenv := func(name string) string { return r.env[name] }
		code <- run(ctx, []string{"chat", "--to", "echo"}, getenv, stdin, &shown, &shown)
	}()
	_, _ = io.WriteString(keyboard, "y\n")
	shown.await(t, "echo (named): y\n")
	interrupt()
	assert.Equal(t, exitInterrupted, <-code)
}

func TestNoTerminalControlPassesThroughAChat(t *testing.T) {
	stdout := shopRouter(t).piping("A\x1b[2J\r\u202eZ\n").ok("chat", "--to", "echo")
	assert.Equal(t, `> A\u001b[2J\u000d\u202eZ`+"\n"+`echo (named): A\u001b[2J\u000d\u202eZ`+"\n", stdout)
}
