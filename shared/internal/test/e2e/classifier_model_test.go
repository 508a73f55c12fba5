package e2e

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// classifyingModel registers "oracle", a chat model that always says the same. It gives the bodies of its requests.
func (h *host) classifyingModel(answer string) <-chan gjson.Result {
	requests := make(chan gjson.Result, 16)
	endpoint := h.server(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			body, _ := io.ReadAll(request.Body)
			requests <- gjson.ParseBytes(body)
		}
		respond(w, request, obj{"choices": list{obj{"message": obj{"role": "assistant", "content": answer}}}})
	})
	h.post("/register", obj{"id": "oracle", "format": "openai", "endpoint": endpoint, "system": "We sell kettles."}).
		ok()
	return requests
}

func TestAChatModelIsToldTheIntentsAndItsAnswerIsRead(t *testing.T) {
	r := serveRouter(t, `
router: {classifier: oracle}
intents: {after_sales: {description: Faults and refunds}}
`)
	r.serviceDesks()
	requests := r.classifyingModel("<think>orders?</think>\n```json\n" + `{"intent": "after_sales"}` + "\n```")

	r.goes(ask("my kettle leaks"), "semantic", "care_desk")

	messages := (<-requests).Get("messages").Array()
	require.Len(t, messages, 2)
	assert.Regexp(t, `(?s)^We sell kettles\..*"none".*"confidence".*- after_sales: Faults and refunds\n- orders$`,
		messages[0].Get("content").Str)
	assert.Equal(t, "The message to classify:\nmy kettle leaks", messages[1].Get("content").Str)
}

func TestAChatModelSeesTheLastTurnsAndItsNoneKeepsTheAgent(t *testing.T) {
	r := serveRouter(t, `router: {classifier: oracle}`)
	r.serviceDesks()
	inChat := obj{"correlation_id": "chat"}
	r.classifyingModel("After sales.")
	r.goes(merge(ask("my kettle leaks"), inChat), "semantic", "care_desk")

	requests := r.classifyingModel("None")
	r.goes(merge(ask("since Monday"), inChat), "conversation", "care_desk")

	assert.Regexp(t, `(?s)user: my kettle leaks\nassistant: .*current intent: after_sales\n.*since Monday$`,
		(<-requests).Get("messages.1.content").Str)
	r.get("/conversations/chat").ok().has(obj{"turns.#": 4})
}
