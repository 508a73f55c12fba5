package thinking

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func inPieces(pieces ...string) string {
	var filter Filter
	var answer strings.Builder
	for _, piece := range pieces {
		answer.WriteString(filter.Write(piece))
	}
	return answer.String() + filter.End()
}

func assertAnswer(t *testing.T, text, want string) {
	t.Helper()
	assert.Equal(t, want, Strip(text))
	assert.Equal(t, want, inPieces(strings.Split(text, "")...), "one character at a time")
	for cut := range text {
		assert.Equal(t, want, inPieces(text[:cut], text[cut:]), "cut at %d", cut)
	}
}

func TestBlocksAreDroppedWhereverThePiecesAreCut(t *testing.T) {
	for text, want := range map[string]string{
		"<think>hm</think>Yes.":                       "Yes.",
		"\n<think>\nhm, a < b\n</think>\n\nYes. \n":   "Yes. \n",
		"<THINK> 想一想 </Think>\r\n好。":                  "好。",
		"<think></think> <thinking>hm</thinking> Yes": "Yes",
		"<thinking>a </think> b</thinking>Yes":        "Yes",
		"<think>`</think>A<think>hm</think>B":         "AB",
		"First.\n<think>\nhm\n</think>\nSecond.":      "First.\n\nSecond.",
		"a <<think>hm</think>b":                       "a <b",
		"<seed:think>hm</seed:think>Yes.":             "Yes.",
		"<think>cut off by the token limit":           "",
		" <think>hm</think> \n":                       "",
	} {
		assertAnswer(t, text, want)
	}
}

func TestOtherTextStaysExactly(t *testing.T) {
	for _, text := range []string{
		"", " \n", "  indented\n", "a < b <", " <thi", "<thinker>Rodin</thinker>", "<b>bold</b>",
		"Models write <think> and </think> around it.",
		"They write <think>...</think> first.",
		"Write `<think>reasons</think>` first.",
		"```\n<think>\nreasons\n</think>\n```",
		"It ends in <think>",
		"The tag <think>\nis never closed here.",
		"A lone </think> stays.",
		"It ends with </think>.",
		`Split at "</think>" first.`,
		"Write `</think>` last.",
		"用 </think> 结束。",
		`Use "\n</think>\n" as a stop.`,
		"Split it:\n\n    text.split('\\n</think>')[1]",
	} {
		assertAnswer(t, text, text)
	}
}

func TestTheAnswerIsNotHeldBack(t *testing.T) {
	var filter Filter
	assert.Empty(t, filter.Write("<think>hm</th"))
	assert.Equal(t, "It ", filter.Write("ink>\nIt "))
	assert.Equal(t, "is ", filter.Write("is <"))
	assert.Equal(t, "<3 the <think> tag", filter.Write("3 the <think> tag"))
}

func TestABlockThatTheTemplateOpenedIsDroppedFromAWholeText(t *testing.T) {
	for text, want := range map[string]string{
		"The user asks when.\n</think>\n\nTomorrow.": "Tomorrow.",
		"hm</think>tomorrow":                         "tomorrow",
		"so it is soon </THINK> Tomorrow.":           "Tomorrow.",
		`I will say "soon"</think>Tomorrow.`:         "Tomorrow.",
		"想一想。</think>明天。":                            "明天。",
		"</think>\nIt ends with </think> as a rule.": "It ends with </think> as a rule.",
		"I wrote one `\n</think>\nTomorrow.":         "Tomorrow.",
		"it's soon</think>It's tomorrow.":            "It's tomorrow.",
		"hm\n</think>\nwait\n</think>\n\nTomorrow.":  "Tomorrow.",
		"<think>hm</think>wait\n</think>\nTomorrow.": "Tomorrow.",
		"<think>hm</think>```\n</think>\n```":        "```\n</think>\n```",
		"<think>hm</think>Tomorrow.\n</think>":       "Tomorrow.\n</think>",
		"only thoughts\n</think>":                    "",
	} {
		assert.Equal(t, want, Strip(text), text)
	}
}
