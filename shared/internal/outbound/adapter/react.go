package adapter

import (
	"cmp"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/react"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
)

// readReAct finds the final answer in a transcript, which is the body's text or any string in a JSON body.
func readReAct(got response) (delivery.Reply, error) { return readTranscript(got, "") }

func readTranscript(got response, finish finishReason) (delivery.Reply, error) {
	original, isJSON := got.body, got.isJSON()
	if !isJSON {
		original = jsontext.Raw(string(got.body))
	}
	final := react.FinalAnswer(slices.Collect(jsontext.Strings(original))...)
	if final == "" && isJSON {
		final = react.FinalAnswer(string(got.body)) // The body may itself be the action that finishes.
	}
	if final == "" {
		return delivery.Reply{}, cmp.Or(noAnswer(finish, false), invalidReply(
			`the agent's transcript has no "Final Answer:", "Answer:" or Finish action with text in it`))
	}
	return wrapForeignReply(jsontext.Raw(chatPayload{Answer: final, FinishReason: finish}), original)
}

// readReActStream gives the answer as one piece, since only a transcript's end shows which final answer is the last.
func readReActStream(got *openResponse, stream delivery.Stream) (delivery.Reply, error) {
	var signsOfLife delivery.Stream
	if stream != nil {
		signsOfLife = withoutText{stream}
	}
	collected, err := collectPlainStream(got, signsOfLife)
	if err != nil {
		return delivery.Reply{}, err
	}
	reply, err := readTranscript(response{body: transcriptOf(collected)}, collected.finish)
	if err == nil && stream != nil {
		stream.Piece(jsontext.Answer(reply.Envelope.Payload))
	}
	return reply, err
}

// transcriptOf looks in every text of a stream, since the final answer may come in another field than the steps.
func transcriptOf(s *plainStream) []byte {
	for _, text := range s.texts.all {
		if !s.isData() && react.FinalAnswer(text.String()) != "" {
			return []byte(text.String())
		}
	}
	return s.payload()
}

// withoutText turns each piece into a mere sign of life.
type withoutText struct{ delivery.Stream }

func (s withoutText) Piece(string) { s.Stream.Piece("") }
