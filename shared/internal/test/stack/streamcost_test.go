//go:build aws

package stack

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/chat"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// tally is what an instance asked of the table while it served a stream.
type tally struct {
	taskWrites, pieceWrites []awsCall
	gets, queries           int
}

func tallyOf(calls []awsCall) (t tally) {
	for _, call := range calls {
		switch {
		case call.action == "dynamodb:GetItem", call.action == batchGet:
			t.gets++
		case call.action == "dynamodb:Query":
			t.queries++
		case strings.Contains(call.body.Get("Item.p.S").Str, "stream/"):
			t.pieceWrites = append(t.pieceWrites, call)
		case call.action == "dynamodb:PutItem":
			t.taskWrites = append(t.taskWrites, call)
		}
	}
	return t
}

// The limits are rates over the time that the stream really took, so a busy machine cannot break them.
func TestAStreamAndItsReadersMakeAFewCallsASecond(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	pieces := s.registerWriter()
	caller, other := s.startBehindGateway("stream"), s.startBehindGateway("stream")
	began := time.Now()
	pieces <- "word "
	first := caller.stream("POST /stream", toWriter)
	first.untilText("word ")
	second := other.stream("GET /tasks/"+first.taskID+"/stream", "")
	before, beforeOther := len(caller.aws.made()), len(other.aws.made())

	const count, perSecond = 100, 20
	pace := time.NewTicker(time.Second / perSecond)
	defer pace.Stop()
	for range count - 1 {
		<-pace.C
		pieces <- "word "
	}
	close(pieces)
	require.Equal(t, strings.Repeat("word ", count), first.untilEnd().text)
	require.Equal(t, first.text, second.untilEnd().text)
	seconds := time.Since(began).Seconds()

	calling, following := tallyOf(caller.aws.made()), tallyOf(other.aws.made()[beforeOther:])
	polling := tallyOf(caller.aws.made()[before:])
	t.Logf("in %.1f s the caller made %d writes of the task (%d units), %d of pieces, %d gets and %d queries", seconds,
		len(calling.taskWrites), s.writeUnits(calling.taskWrites), len(calling.pieceWrites),
		polling.gets, polling.queries)
	t.Logf("the reader on another instance made %d gets and %d queries", following.gets, following.queries)

	require.NotEmpty(t, calling.pieceWrites)
	assert.LessOrEqual(t, float64(len(calling.pieceWrites)), 4*seconds)
	assert.Equal(t, 1, s.writeUnits(calling.pieceWrites[:1]), "pieces are in no index")
	assert.Empty(t, slices.Concat(following.taskWrites, following.pieceWrites))
	assert.LessOrEqual(t, float64(following.gets+following.queries), 8*seconds)
}

func TestAWaitingReaderOnlyReads(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]string{
		"streamed":     `{"receiver":"worker","payload":1,"timeout":600,"stream":true}`,
		"not streamed": `{"receiver":"worker","payload":1,"timeout":600}`,
	} {
		s := deploy(t, nil)
		s.register("worker", s.serveAgent(always(`{"status":"accepted"}`)))
		id := s.must(adminKey, "POST /tasks", request).Get("task_id").Str
		s.workUntil(func() bool { return s.must(adminKey, "GET /tasks/"+id, "").Get("status").Str == "accepted" })
		g := s.startBehindGateway("stream")
		r := g.stream("GET /tasks/"+id+"/stream", "")
		began := time.Now()
		calls := g.aws.during(func() {
			polls := tallyOf(g.aws.made()).gets + 6
			require.Eventually(t, func() bool { return tallyOf(g.aws.made()).gets >= polls }, patience, moment)
		})
		waiting, seconds := tallyOf(calls), time.Since(began).Seconds()
		t.Logf("%s: %d gets and %d queries in %.1f s", name, waiting.gets, waiting.queries, seconds)
		assert.Len(t, calls, waiting.gets+waiting.queries, name)
		assert.LessOrEqual(t, float64(len(calls)), 8*seconds, name)

		s.must(adminKey, "POST /tasks/"+id+"/cancel", "")
		assert.Equal(t, "TASK_CANCELLED", r.untilEnd().result.Get("payload.error_code").Str, name)
	}
}

func TestAChatTurnStoresItsMessagesOnce(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	answer := strings.Repeat("word ", 300)
	s.register("worker", s.serveAgent(always(`{"answer":"`+answer+`"}`)))
	g := s.startBehindGateway("stream")
	var messages chat.Messages
	for turn := 1; turn <= 10; turn++ {
		messages = append(messages, chat.NewMessage(chat.User, strings.Repeat("ask ", 25)))
		body := `{"model":"worker","messages":` + string(jsontext.Raw(messages)) + "}"
		calls := g.aws.during(func() {
			response := g.send("POST /v1/chat/completions", body)
			defer response.Body.Close()
			_, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.Equal(t, 200, response.StatusCode)
		})
		writes := map[string][]awsCall{}
		for _, write := range tallyOf(calls).taskWrites {
			item := write.body.Get("Item.p.S").Str
			writes[item] = append(writes[item], write)
		}
		units := 0
		for _, ofOneItem := range writes {
			units += s.writeUnits(ofOneItem)
		}
		t.Logf("turn %d, of %d bytes: %d write units", turn, len(body), units)
		assert.LessOrEqual(t, units, 25+2*len(body)/1024, "turn %d", turn)
		messages = append(messages, chat.NewMessage(chat.Assistant, answer))
	}
}
