package topic

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/agent-reach/agent-reach/shared/internal/core/hanzi"
)

// phrases is a list of phrases with a bar between them. A phrase in English has a space at each end, so that it
// matches only whole words.
type phrases string

// These are the ways in which English and Chinese mark what a turn does, whatever its topic. In another language the
// scores and the cues decide without them.
const (
	requests phrases = " need | want | wanna | id like | would like | looking | look for | find | search | help me |" +
		" wish to | get me | i get | check | show me | send me |帮我|给我|想|找|推荐|我要|需要|打算|准备"
	questions phrases = "?| what | whats | where | wheres | when | who | how | why | can i | can you | could you |" +
		" do you | is there | are there | are you |吗|呢|怎么|什么|哪|多少|几点"
	transitions phrases = " also | too | as well | now | next | then | after | while | instead | back to |" +
		" by the way | btw |再|另外|顺便|对了|还想|还要|还需要|然后|接下来|最后|之后|完|后想|后要|回到"
	// dismissals drop the current topic in so many words.
	dismissals phrases = " forget it | forget that | forget about | never mind | nevermind | scratch that |" +
		" another question | different question | new question | another thing | one more thing |" +
		"算了|先不管|不管了|换个话题|换个问题|另一个问题|还有个问题|还有一个问题"
	// A turn declines an offer if it has both a refusal and a courtesy: "No thanks, I don't need a taxi".
	// A refusal alone may be a request: "I don't need this subscription".
	refusals    phrases = " dont need | do not need | wont need | no need | dont want | do not want |不用|不需要|不要"
	courtesies  phrases = " no | nope | thanks | thank you |谢"
	newThings   phrases = " a | an | some |一个|一家|一辆|一张|找个|找家|叫辆"
	knownThings phrases = " it | its | they | their | them | this one | that one | the one | the same |" +
		" those |它|他家|这家|那家|这个|那个|那张|该|这里|这些|的 "
	determiners phrases = " the | my | our | this | that |这个|那个|这家|那家|我的"
	possessives phrases = " my | our |我的"
	// answerStarts are how an answer begins, and a command does not.
	answerStarts phrases = " yes | no | the | it | its | that | at | on | in | to | from | for | by | with | 是| 对| 就| 在"
	// invitations are the questions with which an agent ends a topic.
	invitations phrases = " anything else | something else | anything more | further |还有|其他|别的"
)

// wording is a text in which phrases can be looked up: in lower case and simplified characters, with a space on each
// side of every word, and no punctuation but question marks.
type wording string

func newWording(text string) wording {
	out := make([]byte, 1, len(text)+len("  ? "))
	out[0] = ' '
	endWord := func() {
		if out[len(out)-1] != ' ' {
			out = append(out, ' ')
		}
	}
	for _, r := range hanzi.Fold(norm.NFKC.String(text)) {
		switch {
		case r == '\'' || r == '’':
		case r == '?':
			endWord()
			out = append(out, '?')
		case unicode.IsLetter(r) || r != ' ' && (unicode.IsDigit(r) || unicode.IsMark(r)):
			out = utf8.AppendRune(out, unicode.ToLower(r))
		default:
			endWord()
		}
	}
	endWord()
	return wording(out)
}

func (w wording) has(list phrases) bool        { return w.matches(list, strings.Contains) }
func (w wording) startsWith(list phrases) bool { return w.matches(list, strings.HasPrefix) }

func (w wording) matches(list phrases, match func(text, phrase string) bool) bool {
	for phrase := range strings.SplitSeq(string(list), "|") {
		if match(string(w), phrase) {
			return true
		}
	}
	return false
}

// following returns the word after each of the phrases. In Chinese, that is taken to be two characters.
func (w wording) following(list phrases) string {
	var words []string
	for phrase := range strings.SplitSeq(string(list), "|") {
		if !strings.Contains(string(w), phrase) {
			continue
		}
		for _, rest := range strings.Split(string(w), phrase)[1:] {
			word, _, _ := strings.Cut(rest, " ")
			if characters := []rune(word); len(characters) > 2 && unicode.Is(unicode.Han, characters[0]) {
				word = string(characters[:2])
			}
			words = append(words, word)
		}
	}
	return strings.Join(words, ", ")
}

// before returns what comes before the first of the phrases.
func (w wording) before(list phrases) wording {
	for phrase := range strings.SplitSeq(string(list), "|") {
		if start, _, found := strings.Cut(string(w), phrase); found {
			w = wording(start + " ")
		}
	}
	return w
}

func (w wording) without(list phrases) wording {
	for phrase := range strings.SplitSeq(string(list), "|") {
		w = wording(strings.ReplaceAll(string(w), phrase, " "))
	}
	return w
}

// split cuts text after each mark.
func split(text string, isMark func(rune) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for at, r := range text {
			if !isMark(r) {
				continue
			}
			end := at + utf8.RuneLen(r)
			if !yield(text[start:end]) {
				return
			}
			start = end
		}
		if start < len(text) {
			yield(text[start:])
		}
	}
}

func sentences(text string) iter.Seq[string] { return split(text, endsSentence) }
func clauses(text string) iter.Seq[string]   { return split(text, endsClause) }

func endsSentence(r rune) bool {
	return r == '.' || r == '?' || r == '!' || r == '\n' || r == '。' || r == '？' || r == '！'
}

func endsClause(r rune) bool {
	return endsSentence(r) || r == ',' || r == ';' || r == '，' || r == '；'
}
