package eval_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/eval"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestConversationsAreToldFromPhrasesByTheirContent(t *testing.T) {
	for document, want := range map[string]bool{
		"\r\n" + `{"id": 1, "Turns" : [{"text": "hi"}]}`: true,
		"{\n  \"turns\": [\n":                            true,
		`{"text": "hi", "intent": "a", "turns": 3}`:      false,
		"text,intent,\"turns\"\nhi,a,3":                  false,
	} {
		assert.Equal(t, want, eval.HoldsConversations(document), document)
	}
}

func TestParseConversationsReadsFilesAsPeopleSaveThem(t *testing.T) {
	conversations, err := eval.ParseConversations("\r\n" +
		`{"id": 7, "Turns": [{"Text": " hi ", "intent": null}, ` +
		`{"text": "a cab", "intent": "taxi ", "answer": "To?"}]}` +
		"\r\n \r\n")
	require.NoError(t, err)
	want := []eval.Turn{{Text: "hi"}, {Text: "a cab", Intent: "taxi", Answer: "To?"}}
	assert.Equal(t, []eval.Conversation{{Line: 2, Turns: want}}, conversations)
}

func TestParseConversationsNamesTheFault(t *testing.T) {
	const good = `{"turns": [{"text": "a", "intent": "b"}]}` + "\n"
	for document, want := range map[string]string{
		"[" + good + "]":                             "this is a JSON array",
		"{\n\"turns\": []}":                          "line 1: each line must be one whole object",
		good + `{"text": "a", "intent": "b"}`:        `line 2: there are no "turns"`,
		`{"turns": ["hi"]}`:                          "line 1: a JSON string does not fit",
		`{"turns": [{"text": "a", "topic": "b"}]}`:   `line 1: turn 1 needs an "intent"`,
		`{"turns": [{"says": "a", "intent": "b"}]}`:  `line 1: turn 1 has no "text"`,
		`{"turns": [{"text": "a", "intent": null}]}`: "nothing to score",
	} {
		_, err := eval.ParseConversations(document)
		require.ErrorContains(t, err, want, document)
	}
}

// stickyRouter opens the topic x for the text "to x", and stays for any other. Its only agent is that of taxis.
type stickyRouter struct{ lastHistory []protocol.Turn }

func (r *stickyRouter) Explain(ctx context.Context, request protocol.Envelope) (protocol.Explanation, error) {
	if request.Labels["capability"] == "taxi" {
		return protocol.Explanation{Stage: protocol.StageCapability, Target: "cabs"}, nil
	}
	return r.ExplainAfter(ctx, nil, request)
}

func (r *stickyRouter) ExplainAfter(
	_ context.Context, earlier []protocol.Turn, request protocol.Envelope,
) (protocol.Explanation, error) {
	r.lastHistory = earlier
	text := gjson.GetBytes(request.Payload, "question").Str
	intent, opens := strings.CutPrefix(text, "to ")
	switch {
	case text == "fail":
		return protocol.Explanation{}, protocol.Errorf(protocol.CodeForbidden, "no")
	case text == "keyword":
		return protocol.Explanation{Stage: protocol.StageRule, Target: "cabs"}, nil
	case opens:
		return protocol.Explanation{Intent: intent}, nil
	case len(earlier) > 0:
		return protocol.Explanation{Stage: protocol.StageConversation, Intent: earlier[len(earlier)-1].Intent}, nil
	}
	return protocol.Explanation{}, nil
}

// replay plays one conversation, whose turns are written as "text=intent".
func (r *stickyRouter) replay(t *testing.T, script ...string) (eval.ConversationReport, error) {
	conversation := eval.Conversation{Line: 4}
	for i, line := range script {
		text, intent, _ := strings.Cut(line, "=")
		conversation.Turns = append(conversation.Turns, eval.Turn{Text: text, Intent: intent, Answer: fmt.Sprint(i)})
	}
	results, err := eval.Replay(t.Context(), r, []eval.Conversation{conversation}, 2, func(int) {})
	return eval.SummarizeConversations(results), err
}

func TestAReplayScoresOpenersAndTurnsWithinATopicApart(t *testing.T) {
	report, err := new(stickyRouter).replay(t,
		"hello=hotel", "to hotel=hotel", "hm=", "yes=Hotel", "a cab=taxi", "now=taxi", "to taxi=taxi", "to bank=taxi",
		"to bank=food", "keyword=taxi", "keyword=hotel")
	require.NoError(t, err)
	assert.Equal(t, eval.Tally{Turns: 10, Correct: 4, Accuracy: new(0.4)}, report.Tally)
	assert.Equal(t, eval.Tally{Turns: 5, Correct: 1, Accuracy: new(0.2)}, report.Opening)
	assert.Equal(t, eval.Tally{Turns: 5, Correct: 3, Accuracy: new(0.6)}, report.Within)
	assert.Equal(t, 1, report.Unscored)
	var misses []string
	for _, miss := range report.Misses {
		misses = append(misses, fmt.Sprint(miss.Turn, " ", miss.Cause))
	}
	assert.Equal(
		t,
		[]string{"1 no_route", "5 stayed", "6 carried_on", "8 left", "9 wrong_topic", "11 wrong_topic"},
		misses,
	)
	assert.Equal(t, eval.CauseCount{Cause: eval.CauseWrongTopic, Count: 2}, report.Causes[0])
	assert.Contains(t, report.Confusions, eval.Confusion{Intent: "taxi", Got: "hotel", Count: 1, Example: "a cab"})
}

func TestAReplayRemembersWhereTurnsWentAndNotTheirLabels(t *testing.T) {
	var router stickyRouter
	_, err := router.replay(t, "unrouted=taxi", "to hotel=taxi", "yes=taxi")
	require.NoError(t, err)
	assert.Equal(t, []protocol.Turn{
		{Role: protocol.SpeakerUser, Content: "to hotel", Agent: "hotel", Intent: "hotel"},
		{Role: protocol.SpeakerAssistant, Content: "1", Agent: "hotel", Intent: "hotel"},
	}, router.lastHistory)

	_, err = router.replay(t, slices.Repeat([]string{"to hotel=hotel"}, 40)...)
	require.NoError(t, err)
	require.Len(t, router.lastHistory, 24)
	assert.Equal(t, "38", router.lastHistory[23].Content)
}

func TestAReplayStopsAtAFailedCall(t *testing.T) {
	_, err := new(stickyRouter).replay(t, "to hotel=hotel", "fail=hotel")
	require.ErrorContains(t, err, "line 4: turn 2: FORBIDDEN")
}
