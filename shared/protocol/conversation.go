package protocol

import "time"

// History says which turns of a conversation an agent gets.
type History string

// The values of Registration.History. Empty means HistoryAll.
const (
	HistoryAll  History = "all"
	HistoryOwn  History = "own"
	HistoryNone History = "none"
)

// Speaker says who said a Turn.
type Speaker string

// The speakers.
const (
	SpeakerUser      Speaker = "user"
	SpeakerAssistant Speaker = "assistant"
)

// Conversation answers GET /conversations/{id}.
type Conversation struct {
	CorrelationID string `json:"correlation_id"`
	Sender        string `json:"sender"`
	// Agent is the last to answer, and Intent is the current topic.
	Agent  string `json:"agent,omitempty"`
	Intent string `json:"intent,omitempty"`
	// Turns are the newest, oldest first.
	Turns []Turn `json:"turns"`
}

// Turn is one message of a conversation: a request, or the answer to it.
type Turn struct {
	TaskID string  `json:"task_id,omitempty"`
	Role   Speaker `json:"role"`
	// Content is empty if router.memory is false.
	Content string `json:"content"`
	// Agent is the one that answered, and Intent is the topic. A request and its answer have the same.
	Agent  string    `json:"agent"`
	Intent string    `json:"intent,omitempty"`
	Time   time.Time `json:"time,omitzero"`
}
