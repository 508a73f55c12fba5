package e2e

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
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

	messages := (<-requests).Get("messages").Raw
	for _, want := range []string{"We sell kettles.", "Faults and refunds", "orders", "none", "my kettle leaks"} {
		assert.Contains(t, messages, want)
	}
}
