package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Conversation is one line of a file of conversations.
type Conversation struct {
	Line  int
	Turns []Turn
}

// Turn is what a person said, its topic, and what the agent replied. A turn with an empty Intent is not scored.
type Turn struct {
	Text, Intent, Answer string
}

const conversationForm = `{"turns": [{"text": "…", "intent": "…", "answer": "…"}]}`

var turnsKey = regexp.MustCompile(`(?i)[{,]\s*"turns"\s*:`)

// HoldsConversations tells a file of conversations from one of phrases, which may have a key "turns" beside "text".
func HoldsConversations(document string) bool {
	firstLine, _, _ := strings.Cut(strings.TrimSpace(lineEnds.Replace(document)), "\n")
	var phrase struct{ Text string }
	_ = json.Unmarshal([]byte(firstLine), &phrase) // the parser of either kind reports a broken line
	return phrase.Text == "" && turnsKey.MatchString(document)
}

// ParseConversations reads JSON Lines with one conversation on each.
func ParseConversations(document string) ([]Conversation, error) {
	if err := refuseFence(document); err != nil {
		return nil, err
	}
	if jsonArray.MatchString(document) {
		return nil, errJSONArray
	}
	var conversations []Conversation
	scored := false
	for i, line := range strings.Split(lineEnds.Replace(document), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		turns, err := parseTurns(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		conversations = append(conversations, Conversation{Line: i + 1, Turns: turns})
		scored = scored || slices.ContainsFunc(turns, func(turn Turn) bool { return turn.Intent != "" })
	}
	if !scored {
		return nil, errors.New(`no turn has an "intent", so there is nothing to score`)
	}
	return conversations, nil
}

func parseTurns(line string) ([]Turn, error) {
	var record struct {
		Turns []struct {
			Text, Answer string
			Intent       json.RawMessage
		}
	}
	err := json.Unmarshal([]byte(line), &record)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("a JSON %s does not fit the form %s", mismatch.Value, conversationForm)
	}
	if err != nil {
		return nil, fmt.Errorf("each line must be one whole object like %s: %w", conversationForm, err)
	}
	if len(record.Turns) == 0 {
		return nil, fmt.Errorf(`there are no "turns": write %s`, conversationForm)
	}
	turns := make([]Turn, len(record.Turns))
	for i, turn := range record.Turns {
		// A missing intent is refused, because a misspelt key would otherwise leave the turn unscored.
		var intent string
		if json.Unmarshal(turn.Intent, &intent) != nil {
			return nil, fmt.Errorf(`turn %d needs an "intent": a string, or null for a turn that is not scored`, i+1)
		}
		turns[i] = Turn{strings.TrimSpace(turn.Text), intentName(intent), strings.TrimSpace(turn.Answer)}
		if turns[i].Text == "" {
			return nil, fmt.Errorf(`turn %d has no "text"`, i+1)
		}
	}
	return turns, nil
}
