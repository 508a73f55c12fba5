package adapter

import (
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// finishReason says why a model's answer is not the whole answer that was asked for. It is empty if it is.
type finishReason string

const (
	finishedLength  finishReason = "length"
	finishedFilter  finishReason = "content_filter"
	finishedRefusal finishReason = "refusal"
)

// finishReasonOf gives OpenAI's word for a server's own.
func finishReasonOf(word string) finishReason {
	word, _, _ = strings.Cut(word, ":") // Gemini adds a detail, as in "content_filter: OTHER".
	switch strings.ToLower(word) {
	case "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		return finishedLength
	case "content_filter", "content_filtered", "safety", "recitation", "sensitive",
		"prohibited_content", "blocklist", "spii", "guardrail_intervened":
		return finishedFilter
	case "refusal":
		return finishedRefusal
	}
	return ""
}

// noAnswer is the failure of a model that gave no text. It is nil if nothing shows that there should have been any.
func noAnswer(reason finishReason, reasoned bool) error {
	const code = protocol.CodeExecutionFailed
	switch {
	case reason == finishedLength:
		return failed(code, `the model reached its token limit before any answer (finish_reason "length")`)
	case reason == finishedFilter:
		return failed(code, `the model's content filter withheld the answer (finish_reason "content_filter")`)
	case reason == finishedRefusal:
		return failed(code, `the model refused, and gave no reason (finish_reason "refusal")`)
	case reasoned:
		return onlyReasoning()
	}
	return nil
}

func onlyReasoning() error {
	return failed(protocol.CodeExecutionFailed, "the model wrote only its reasoning, and no answer")
}
