package react

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var transcripts = map[string]string{
	"Thought: a\nAction: b\nObservation: c\nFinal Answer: 42":    "42",
	"THOUGHT: a\r\nfinal answer :\r\none\r\ntwo\r\n":             "one\ntwo",
	"**Thought:** a\n**Final Answer:** 42":                       "42",
	"### **Final Answer**: 42":                                   "42",
	"**Final Answer: 42**":                                       "42",
	"Final Answer:**42** it is":                                  "**42** it is",
	"思考：查一下\n最终答案：明天到":                                           "明天到",
	"Final Answer：明天到":                                           "明天到",
	"Thought: I know. Final Answer: 42":                          "42",
	"Final Answer: <your answer>\nThought: a\nFinal Answer: 42":  "42",
	"Final Answer: late\nAction: call us\nThought: was that ok?": "late\nAction: call us",
	"Final Answer: my final answer: no":                          "my final answer: no",
	"```\nThought: a\nFinal Answer: 42\n```":                     "42",
	"Final Answer:\n```go\nx\n```":                               "```go\nx\n```",
	"Thought: I now know the final answer\nAction: search":       "",
	"Final Answer:  \n":                                          "",
}

func TestFinalAnswer(t *testing.T) {
	for transcript, want := range transcripts {
		assert.Equal(t, want, FinalAnswer(transcript), transcript)
	}
}

func TestDialects(t *testing.T) {
	const steps = "Thought 1: look\nAction 1: track[7]\nObservation 1: shipped\n" +
		"Thought 2: I have the final answer: yes\n"
	for _, ending := range []string{
		"Action: Finish[Tomorrow.]",
		"**Action 2:** finish[Tomorrow.]\nObservation 2: Episode finished [1]",
		"Answer: Tomorrow.",
		"答案：Tomorrow.",
		"Action: Final Answer\nAction Input: Tomorrow.",
		"Action:\n```json\n{\n  \"action\": \"Final Answer\",\n  \"action_input\": \"Tomorrow.\"\n}\n```",
		`{"action": $TOOL} {"action_input": "Tomorrow.", "action": "final answer"} and so on`,
		`Action: {"name": "final_answer", "arguments": {"answer": "Tomorrow."}}`,
		"Action: Finish\nAction Input: {\"answer\": \"Tomorrow.\"}",
		"<code>\nfinal_answer(\"Tomorrow.\")\n</code>",
		`Action: Finish("Tomorrow.")`,
		"Thought: Do I need to use a tool? No\nAI: Tomorrow.",
		"Observation: FAQ\nAnswer: no\nThought: I know. Final Answer: Tomorrow.",
		"Final Answer: Today?\n</think>\nAnswer: Tomorrow.",
	} {
		assert.Equal(t, "Tomorrow.", FinalAnswer(steps+ending), ending)
	}
	for transcript, want := range map[string]string{
		"Action: Finish[See [1] and\n[2].]":                           "See [1] and\n[2].",
		`{"action": "Final Answer", "action_input": {"days": 1}}`:     `{"days": 1}`,
		"Thought: a quiz\nAnswer: Question: 1+1\nAnswer: 2":           "Question: 1+1\nAnswer: 2",
		"Observation: FAQ\nAnswer: no\nThought: so\nAnswer: yes":      "yes",
		"Final Answer: Question: 1+1\nAnswer: 2":                      "Question: 1+1\nAnswer: 2",
		"Observation: FAQ\nAnswer: no\nAction: search[more]":          "",
		"Observation: FAQ\nAnswer: no\nThought: I need more":          "",
		"Thought: I know. Final Answer: 1+1?\nAnswer: 2":              "1+1?\nAnswer: 2",
		"{\"action\": \"Final Answer\", \"action_input\":\n\"a\nb\"}": "a\nb",
		`{"action": "Finish", "action_input": 1.50e30}`:               "1.50e30",
		`final_answer(f"{days} days")`:                                "",
		"Action: Finish[cut off":                                      "",
		`{"action": "Final Answer", "action_input": "cut off`:         "",
		`{"action": "search", "action_input": "Final Answer"}`:        "",
	} {
		assert.Equal(t, want, FinalAnswer(transcript), transcript)
	}
}

func TestAnAnswerEndsOnlyAtARealStep(t *testing.T) {
	for _, answer := range []string{
		"Visit of 3 May.\nObservation: mild fever.",
		"Visit of 3 May.\nObservation: mild fever.\nAction: rest, and fluids.\nPlan: see again in a week.",
		"Action: restarted the pump\n**Observation:** the pressure rose",
		"- Observation 1: dry\n- Observation 2: wet",
		"Situation: a test\nThought: I will fail\nFeeling: afraid",
		"Observation: fever.\nAction: Paracetamol(500 mg) daily\nAction: X-ray[chest] on Monday",
		"Do this.\nAction:\n```sh\nls\n```",
		"病历\n观察：低烧",
	} {
		assert.Equal(t, answer, FinalAnswer("Thought: done\nFinal Answer: "+answer))
		for _, step := range []string{
			"Action: track[7]\nObservation: shipped",
			"Action: track\nAction Input: 7\nObservation: shipped\nCarrier: DHL",
			"Action: track(order=7)",
			"Action:\n```json\n{}\n```",
		} {
			assert.Equal(t, answer, FinalAnswer("Final Answer: "+answer+"\n"+step), step)
		}
	}
	for _, step := range []string{
		"Thought: was that\nall right?",
		"Observation: done\nThought: so I stop",
		"Thought: see\nhttps://parcels.example/7",
		"\nQuestion: What next?\nThought: I should look",
		"Thought: more\nAction: track[7]\nObservation: shipped\nCarrier: DHL",
	} {
		assert.Equal(t, "42", FinalAnswer("Final Answer: 42\n"+step), step)
	}
}

func TestTheClearestFormWinsAmongSeveralTexts(t *testing.T) {
	assert.Equal(t, "Tomorrow.", FinalAnswer("Final Answer: <yours>", "Final Answer: Tomorrow.", "FAQ\nAnswer: no"))
}

func FuzzFinalAnswer(f *testing.F) {
	for transcript := range transcripts {
		f.Add(transcript)
	}
	f.Fuzz(func(t *testing.T, transcript string) {
		transcript = strings.ReplaceAll(transcript, "\r", "")
		got := FinalAnswer(transcript)
		if !strings.ContainsAny(transcript, `{<"`) { // JSON has escapes, and think blocks are taken out.
			assert.Contains(t, transcript, got, "an answer is never invented")
			assert.Equal(t, "42", FinalAnswer(transcript+"\nFinal Answer: 42"))
		}
		assert.Equal(t, got, FinalAnswer(strings.ReplaceAll(transcript, "\n", "\r\n")))
	})
}
