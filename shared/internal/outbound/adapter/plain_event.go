package adapter

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// textPlace says where an event has its text: in all of its data, or at a path in a JSON object.
type textPlace string

const (
	noText     textPlace = ""
	bareText   textPlace = "(bare text)"
	jsonString textPlace = "(JSON string)"
	// inMessage holds the answer of some servers, and the remarks of many more.
	inMessage textPlace = "message"
)

// No standard says what a plain agent's events hold. These tables have the habits of common servers.
var (
	// textPaths are where a JSON object may have its piece. The first string wins.
	textPaths = []textPlace{
		"text", "delta", "content", "token", "response", "answer", "chunk", "output", "data",
		"message.content", "delta.text", "delta.content", "token.text", "choices.0.delta.content", "choices.0.text",
		inMessage,
	}
	// resultPaths are where a result may have the whole answer.
	resultPaths = slices.Concat([]textPlace{"answer", "result"}, textPaths)
	// finishPaths are where an event may say why the model stopped.
	finishPaths = []string{
		"choices.0.finish_reason", "finish_reason", "done_reason", "delta.stop_reason", "details.finish_reason",
		"response.incomplete_details.reason",
	}
	// progressFields show that the message beside them is a remark.
	progressFields = []string{"status", "progress", "step", "stage"}

	// An event with a name has a piece if the name ends in one of textWords, and has none of asideWords.
	textWords = []string{
		"text", "delta", "content", "token", "response", "answer", "chunk", "output", "data",
		"message", "item", "completion", "stream", "aimessagechunk",
	}
	asideWords  = []string{"reasoning", "thinking", "thought", "tool", "function", "status", "progress"}
	resultNames = []string{"result", "final", "final_answer", "final_response"}
	endNames    = []string{
		"done", "end", "finish", "complete", "completed", "message_stop", "message_end",
		"response.completed", "response.incomplete", "run_finished", "run_completed",
	}
	// startNames open the streams that always mark their end: Anthropic's, Responses, AG-UI and Vercel's.
	startNames = []string{"message_start", "response.created", "run_started", "text-start"}
)

// streamMark is what an event says about the end of its stream.
type streamMark int

const (
	noMark streamMark = iota
	// moreToCome promises that a later event marks the end.
	moreToCome
	endMark
)

// plainEvent is what one event or line of a plain agent means.
type plainEvent struct {
	// data does not exist if the event has no JSON.
	data gjson.Result
	// text is a JSON string, if the event has a place for it. It is a piece, or in a result the whole answer.
	text     gjson.Result
	place    textPlace
	isResult bool
	mark     streamMark
	// failure is what a status such as "failed" would mean in a stream of text.
	failure error
	kind    eventKind
}

// eventKind says how much an event shows of the stream that it is in.
type eventKind int

const (
	// possibleRow may be a row of data, in which "done" or "status" says nothing about the stream.
	possibleRow eventKind = iota
	// namedByServer has a name outside its data, so its mark is about the stream.
	namedByServer
	// partOfText shows that the stream is a text in pieces, even if this one is empty.
	partOfText
)

// readPlainEvent says what an event means. usual is where the stream has had its pieces, if it has had any.
func readPlainEvent(event sse.Event, usual textPlace) plainEvent {
	data := jsonData(event)
	name := nameOf(event, data)
	e := plainEvent{data: data, mark: markOf(name, data), isResult: slices.Contains(resultNames, name)}
	switch {
	case event.Data == "":
	case e.isResult:
		e.place, e.text = findText(event, data, resultPaths)
	case usual == bareText && e.mark == endMark:
		// Among bare text, the last event is only a mark.
	case usual == bareText && namesText(name):
		e.place, e.text = bareText, asJSONString(event.Data) // Here, what looks like JSON is part of the text.
	case namesText(name):
		e.place, e.text = findPiece(event, data, usual)
	}

	hasPiece := e.place != noText && !e.isResult
	switch {
	case hasPiece, slices.Contains(startNames, name), data.Get("choices.0.delta").IsObject():
		e.kind = partOfText
	case event.Type != "":
		e.kind = namedByServer
	}
	if !hasPiece && hasFailedStatus(name, data) {
		e.failure = failureIn(event, data, plainStatuses)
	}
	return e
}

func markOf(name string, data gjson.Result) streamMark {
	done, stop := data.Get("done"), data.Get("stop") // Ollama has the one, and llama.cpp the other.
	choice := data.Get("choices.0")
	switch {
	case done.Type == gjson.True, stop.Type == gjson.True, choice.Get("finish_reason").Str != "":
		return endMark
	case slices.Contains(endNames, name), slices.Contains(resultNames, name):
		return endMark
	case done.IsBool(), stop.IsBool(), choice.IsObject(), slices.Contains(startNames, name):
		return moreToCome
	}
	return noMark
}

// hasFailedStatus leaves out the events that are about something else, such as a tool.
func hasFailedStatus(name string, data gjson.Result) bool {
	status := strings.ToLower(data.Get("status").Str)
	isAboutStream := name == "" || name == "status" || markOf(name, data) == endMark
	return isAboutStream && (status == "error" || status == "failed")
}

// findPiece looks in the usual place first, because a last event may have the whole text beside its piece.
func findPiece(event sse.Event, data gjson.Result, usual textPlace) (textPlace, gjson.Result) {
	paths := textPaths
	if slices.Contains(textPaths, usual) && usual != inMessage {
		paths = slices.Concat([]textPlace{usual}, textPaths)
	}
	place, text := findText(event, data, paths)
	switch {
	case place == bareText && usual == jsonString:
		return jsonString, text // The first piece only looked like JSON, and this one goes on from it.
	case data.Get("token.special").Bool():
		return place, asJSONString("") // Text Generation Inference sends the token that ends a text.
	}
	return place, text
}

// findText takes data that is no JSON object, array or string as it stands, and so a number too.
func findText(event sse.Event, data gjson.Result, paths []textPlace) (textPlace, gjson.Result) {
	switch {
	case data.Type == gjson.String:
		return jsonString, data
	case data.Type != gjson.JSON:
		return bareText, asJSONString(event.Data)
	}
	for _, path := range paths {
		text := data.Get(string(path))
		isRemark := path == inMessage && firstMember(data, progressFields...).Exists()
		if text.Type == gjson.String && !isRemark {
			return path, text
		}
	}
	return noText, gjson.Result{}
}

func asJSONString(text string) gjson.Result { return gjson.ParseBytes(jsontext.Raw(text)) }

// namesText reports whether an event of that name may hold a piece of the answer.
func namesText(name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 {
		return true
	}
	isAside := func(word string) bool { return slices.Contains(asideWords, word) }
	return slices.Contains(textWords, words[len(words)-1]) && !slices.ContainsFunc(words, isAside)
}
