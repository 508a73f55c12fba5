package jsontext

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// QuestionField returns the name and text of the first field that commonly holds a payload's question. Both are empty
// if the payload has no such field.
func QuestionField(payload []byte) (name, text string) {
	return firstText(payload, "question", "text", "query", "message", "content", "input", "prompt")
}

func firstText(payload []byte, names ...string) (name, text string) {
	for _, name := range names {
		text := gjson.GetBytes(payload, name).Str
		if text != "" {
			return name, text
		}
	}
	return "", ""
}

// Question returns the text of a payload: its Words, or else all its strings joined.
func Question(payload []byte) string {
	if words, found := findWords(payload); found {
		return words
	}
	return strings.Join(slices.Collect(Strings(payload)), " ")
}

// Words returns what a person wrote in a payload: its question field, or else the last user message of its chat.
func Words(payload []byte) string {
	words, _ := findWords(payload)
	return words
}

func findWords(payload []byte) (words string, found bool) {
	_, question := QuestionField(payload)
	if question != "" {
		return question, true
	}
	// OpenAI's Responses API has its messages in "input", and Gemini in "contents".
	for _, name := range [...]string{"messages", "input", "contents"} {
		text, isChat := lastUserText(gjson.GetBytes(payload, name))
		if isChat {
			return text, true
		}
	}
	return "", false
}

// lastUserText returns the last thing that the user wrote in a list of chat messages. It passes over a message that
// holds only an image or a tool's result. A list of anything else, such as emails, is no chat.
func lastUserText(list gjson.Result) (text string, isChat bool) {
	if !list.IsArray() {
		return "", false
	}
	hasOtherItems := false
	for _, message := range list.ForEach {
		switch roleOf(message) {
		case "user", "human":
			isChat = true
			written := messageText(message)
			if strings.TrimSpace(written) != "" {
				text = written
			}
		case "system", "developer", "assistant", "ai", "model", "tool", "function":
			isChat = true
		default:
			hasOtherItems = true
		}
	}
	return text, text != "" || isChat && !hasOtherItems
}

// roleOf returns a message's role in lower case. LangChain calls the field "type".
func roleOf(message gjson.Result) string {
	role := FirstMember(message, "role", "type").Str
	return strings.ToLower(strings.TrimSpace(role))
}

// messageText returns a message's content if that is a string, or else its text parts, one to a line.
func messageText(message gjson.Result) string {
	content := FirstMember(message, "content", "parts", "text")
	var texts []string
	for _, part := range content.Array() { // A value that is no list counts as a list of one.
		text := partText(part)
		if text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// partText is empty for a part that is no text. Every common API puts a text part's words in the field "text".
func partText(part gjson.Result) string {
	if part.IsObject() {
		return part.Get("text").Str
	}
	return part.Str
}

// FirstMember gives the first of the named members that is there and not null.
func FirstMember(object gjson.Result, names ...string) gjson.Result {
	for _, name := range names {
		member := object.Get(name)
		if member.Type != gjson.Null {
			return member
		}
	}
	return gjson.Result{}
}

// Answer returns the text that an agent has written in a payload, be it an answer or a question. It is empty for a
// payload that holds only data.
func Answer(payload []byte) string {
	if _, answer := firstText(payload, "answer", "reply", "response"); answer != "" {
		return answer
	}
	return cmp.Or(Words(payload), gjson.ParseBytes(payload).Str)
}
