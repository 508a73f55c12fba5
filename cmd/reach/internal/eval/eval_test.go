package eval_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/eval"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	for name, document := range map[string]string{
		"csv":        "text,intent\n\"hi, 你好\",greet\na poem,\n",
		"semicolons": "My phrases;\r\n\r\n Intent ;TEXT;note\r\ngreet;hi, 你好;x\r\n;;\r\nNULL; a poem \r\n",
		"tabs":       "intent\ttext\rgreet\thi, 你好\r\ta poem",
		"joined":     "text,intent,\n\"hi, 你好\",greet,\ntext,intent\na poem,,,\n",
		"json lines": `{"text":"hi, 你好","Intent":"greet","id":1}` + "\r\n\r\n" + `{"text":"a poem","intent":null}`,
	} {
		samples, err := eval.Parse(document)
		require.NoError(t, err, name)
		var got []string
		for _, sample := range samples {
			got = append(got, sample.Text, sample.Intent)
		}
		assert.Equal(t, []string{"hi, 你好", "greet", "a poem", ""}, got, name)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for document, want := range map[string]string{
		"hello,greet\n":                          "start the file with the line text,intent",
		"text,intent\n":                          "no phrases",
		"text,intent,intent\na,b,c\n":            "twice",
		"title\ntext,intent\nhi, you,greet\n":    "line 3 has more cells",
		"text,intent\nhi\n":                      "line 2 has too few cells",
		"text,intent\n\"hi,greet\nbye,leave\n":   "line 2: ",
		"text,intent\n,greet\n":                  `line 2 has no "text"`,
		"\n" + `{"text":"a","label":"b"}`:        `line 2 needs an "intent"`,
		`[{"text":"a","intent":"b"}]`:            "this is a JSON array",
		"# mine\n" + `{"text":"a","intent":"b"}`: "line 1 must be one object",
	} {
		_, err := eval.Parse(document)
		require.ErrorContains(t, err, want, document)
	}
}

// classifier has a threshold of 0.5, and a fixed guess for each question.
type classifier map[string]protocol.IntentScore

func (c classifier) Explain(_ context.Context, request protocol.Envelope) (protocol.Explanation, error) {
	var payload struct{ Question string }
	if err := json.Unmarshal(request.Payload, &payload); err != nil {
		return protocol.Explanation{}, err
	}
	guess, known := c[payload.Question]
	switch {
	case payload.Question == "keyword":
		return protocol.Explanation{Stage: protocol.StageRule, Rule: "keywords"}, nil
	case !known:
		return protocol.Explanation{}, protocol.Errorf(protocol.CodeForbidden, "no")
	}
	e := protocol.Explanation{Closest: []protocol.IntentScore{guess}, Threshold: 0.5}
	if guess.Score >= e.Threshold {
		e.Intent = guess.Intent
	}
	return e, nil
}

var guesses = classifier{
	"sure": {Intent: "orders", Score: 0.9}, "shy": {Intent: "orders", Score: 0.405},
	"wrong": {Intent: "refunds", Score: 0.6}, "poem": {Intent: "orders", Score: 0.2},
	"joke": {Intent: "refunds", Score: 0.95},
}

func evaluate(t *testing.T, rows string) eval.Report {
	t.Helper()
	samples, err := eval.Parse("text,intent\n" + rows)
	require.NoError(t, err)
	last := 0
	results, err := eval.Run(t.Context(), guesses, samples, 3, func(done int) { last = done })
	require.NoError(t, err)
	assert.Len(t, samples, last)
	return eval.Summarize(results)
}

func TestReport(t *testing.T) {
	report := evaluate(t, "joke,\nsure,Orders\nshy,orders\nwrong,orders\nwrong,orders\npoem,\nkeyword,orders\n")
	assert.Equal(t, eval.Score{
		InScope: 4, Correct: 1, Wrong: 2, Abstained: 1, Accuracy: new(0.25), Abstention: new(0.25),
		OutOfScope: 2, Rejected: 1, Rejection: new(0.5),
	}, report.Score)
	assert.Equal(t, 1, report.TakenByRules)
	assert.Len(t, report.Misses, 4)
	assert.Equal(t, []eval.Confusion{
		{Intent: "orders", Got: "refunds", Count: 2, Example: "wrong"}, {Got: "refunds", Count: 1, Example: "joke"},
	}, report.Confusions)
	assert.InDelta(t, 0.4, report.Suggested.Threshold, 1e-9, "the smallest move that wins the shy phrase")
	assert.Equal(t, 2, report.Suggested.Correct)
}

func TestWithNothingOutOfScopeTheSuggestionAvoidsWrongAnswers(t *testing.T) {
	report := evaluate(t, "sure,orders\nwrong,orders\n")
	assert.Nil(t, report.Rejection)
	assert.InDelta(t, 0.61, report.Suggested.Threshold, 1e-9)
}

func TestRunStopsAtAFailedCall(t *testing.T) {
	_, err := eval.Run(t.Context(), guesses, []eval.Sample{{Line: 7, Text: "unknown"}}, 1, func(int) {})
	require.ErrorContains(t, err, "line 7: FORBIDDEN")
}

func TestAMarkdownFenceIsNamed(t *testing.T) {
	_, err := eval.Parse("```csv\ntext,intent\nhello,greeting\n```\n")
	require.ErrorContains(t, err, "Markdown fence")
	_, err = eval.ParseConversations("```\n" + `{"turns": [{"text": "hello", "intent": "greeting"}]}` + "\n```\n")
	require.ErrorContains(t, err, "Markdown fence")
}
