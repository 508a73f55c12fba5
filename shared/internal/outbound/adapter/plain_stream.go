package adapter

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsonsyntax"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/thinking"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
)

// eventOpenings are the ways in which a body of server-sent events begins. An empty one is a stream that broke.
var eventOpenings = []string{"data:", "event:", "id:", "retry:", ":", "data\n", "data\r", ""}

// plainStream collects the events or lines of an agent that knows nothing of the router.
type plainStream struct {
	texts plainTexts
	// isText says that the stream is a text in pieces. Until it is, it may be rows of data.
	isText bool
	// records are the JSON values up to the first piece, and results the events that claim to have the answer.
	records []json.RawMessage
	results []plainEvent
	// asides keeps the records within the limit, and passes on that the agent lives.
	asides answerText
	count  int
	mark   streamMark
	finish finishReason
}

func isPlainStream(got *openResponse) bool {
	if !got.isEventStream() {
		return isJSONLines(got.resp.Header) && !got.isIndentedJSON()
	}
	// Many servers send bare text under this label. That is read as any other text.
	return slices.Contains(eventOpenings, got.opening())
}

func readPlainStream(got *openResponse, stream delivery.Stream) (delivery.Reply, error) {
	s, err := collectPlainStream(got, stream)
	if err != nil {
		return delivery.Reply{}, err
	}
	payload, written := s.payload(), s.texts.written()
	answer := gjson.GetBytes(payload, "answer")
	s.texts.passOnRest(answer.Str)
	if s.isData() {
		return wrapForeignReply(payload, nil)
	}
	reasoned := written != thinking.Strip(written)
	if err := noAnswer(s.finish, reasoned); err != nil && strings.TrimSpace(answer.String()) == "" {
		return delivery.Reply{}, err
	}
	if s.finish != "" {
		payload, _ = sjson.SetBytes(payload, "finish_reason", s.finish) // This payload is an object.
	}
	if reasoned {
		return wrapForeignReply(payload, jsontext.Raw(written))
	}
	return wrapForeignReply(payload, nil)
}

// collectPlainStream reads a stream to its end, and fails unless it is whole.
func collectPlainStream(got *openResponse, stream delivery.Stream) (*plainStream, error) {
	s := &plainStream{texts: plainTexts{stream: stream}, asides: answerText{stream: stream}}
	events, areEvents := got.lines(), got.holdsEvents()
	if areEvents {
		events = got.wholeEvents()
	}
	for event, err := range events {
		if err == nil {
			err = s.take(event)
		}
		if err != nil {
			return nil, err
		}
		if s.mark == endMark {
			break
		}
	}
	switch {
	case s.mark == moreToCome:
		return nil, endedEarly(`the mark of its end, such as [DONE], "done": true or a finish reason`)
	case areEvents && s.count == 0 && s.mark != endMark:
		return nil, endedEarly("any event")
	case s.count > 0 && !s.isText && len(s.records)+len(s.results) == 0:
		return nil, invalidReply(`the agent's stream has no text: send it in events without a name, or named "delta"`)
	}
	return s, s.texts.end()
}

func (s *plainStream) take(event sse.Event) error {
	if isDone(event) {
		s.mark = endMark
		return nil
	}
	e := readPlainEvent(event, s.texts.usualPlace())
	if err := reportedError(event, e.data, plainStatuses); err != nil {
		return err
	}
	if s.texts.usualPlace() != bareText && jsonsyntax.HasNonNumber([]byte(event.Data)) {
		return notJSON("an event in the agent's stream", []byte(event.Data))
	}
	if s.isText && e.failure != nil {
		return e.failure
	}
	s.note(e)
	switch {
	case !s.isText:
		return s.asides.addAside(len(event.Data))
	case e.isResult || e.text.Str == "":
		return s.asides.add("")
	default:
		return s.texts.add(e)
	}
}

// note keeps all that an event says but its piece.
func (s *plainStream) note(e plainEvent) {
	s.count++
	s.finish = cmp.Or(s.finish, finishReasonOf(firstMember(e.data, finishPaths...).Str))
	if !s.isText && e.data.Type == gjson.JSON {
		s.records = append(s.records, json.RawMessage(e.data.Raw))
	}
	if e.kind == partOfText {
		s.isText = true
		s.results = nil // A result that text follows was that of a step.
	}
	isAboutStream := s.isText || e.kind != possibleRow
	if isAboutStream && e.mark != noMark {
		s.mark = e.mark
	}
	hasAnswer := e.place != noText || isAboutStream && e.data.IsObject()
	if e.isResult && hasAnswer {
		s.results = append(s.results, e)
	}
}

// isData reports whether the stream was one JSON value, or several that had no pieces.
func (s *plainStream) isData() bool {
	return !s.isText || s.count == 1 && len(s.records) == 1
}

// payload keeps all fields of a result, or of a stream that is one JSON value, as if it had come without a stream.
func (s *plainStream) payload() []byte {
	text := thinking.Strip(s.texts.written())
	switch {
	case len(s.results) == 1:
		return resultPayload(s.results[0], text)
	case !s.isData():
		return answerPayload(text)
	case len(s.records) == 0:
		return []byte(`{}`)
	case len(s.records) > 1:
		return jsontext.Raw(map[string][]json.RawMessage{"items": s.records})
	default:
		return withAnswer(s.records[0], text)
	}
}

// resultPayload prefers the result's text to that of the pieces, unless it is only a message such as "Finished".
func resultPayload(result plainEvent, pieces string) []byte {
	answer := thinking.Strip(result.text.Str)
	if pieces != "" && (answer == "" || result.place == inMessage) {
		answer = pieces
	}
	if !result.data.IsObject() {
		return answerPayload(answer)
	}
	return withAnswer([]byte(result.data.Raw), answer)
}

// withAnswer adds a text to a JSON object as its answer. An answer that the object has only loses its think block.
func withAnswer(object []byte, text string) []byte {
	own := gjson.GetBytes(object, "answer")
	if own.Str != "" {
		text = thinking.Strip(own.Str)
	}
	ownIsData := own.Type != gjson.String && own.Type != gjson.Null
	var fields map[string]json.RawMessage
	if text == own.Str || ownIsData || json.Unmarshal(object, &fields) != nil {
		return object
	}
	fields["answer"] = jsontext.Raw(text)
	return jsontext.Raw(fields)
}
