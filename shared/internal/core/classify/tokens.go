package classify

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/agent-reach/agent-reach/shared/internal/core/hanzi"
)

// maxCharacters is how much of an example is read, and how long a passage of a request may be.
const maxCharacters = 400

// Cut returns the part of an example that the classifier reads. For a request, see Analysis.Focus.
func Cut(text string) string { return firstCharacters(text, maxCharacters) }

func firstCharacters(text string, characters int) string {
	text = strings.TrimSpace(text)
	if len(text) <= characters {
		return text
	}
	count := 0
	for at := range text {
		count++
		if count > characters {
			return text[:at]
		}
	}
	return text
}

// token is a word, or one character of a script that is written without spaces.
type token struct {
	text string
	// word is the spelling that text is the stem of. It is empty for a number or an unspaced character.
	word     string
	unspaced bool
	// function is set for a function word, which says little about the topic.
	function bool
}

// usualTokens is enough for most clauses, whose tokens can then lie on the stack.
const usualTokens = 32

// anyNumber stands for any run of digits. It may matter that a phrase has a number, but not which number.
const anyNumber = "0"

func tokenize(text string) []token { return split(folded(text)) }

// folded is text as its tokens spell it.
func folded(text string) string { return hanzi.Fold(normalize(text)) }

// normalize removes the differences of letter case and character width. That can make the text much longer, so it is
// cut a second time.
func normalize(text string) string { return strings.ToLower(Cut(norm.NFKC.String(Cut(text)))) }

func split(text string) []token {
	// This counts a token for each space, and for each character of three bytes.
	likely := 1 + strings.Count(text, " ") + (len(text)-utf8.RuneCountInString(text))/2
	return appendTokens(make([]token, 0, likely), text)
}

func appendTokens(tokens []token, text string) []token {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case isUnspaced(r):
			functionLength := functionPrefix(text)
			size = max(size, functionLength)
			tokens = append(tokens, token{text: text[:size], unspaced: true, function: functionLength > 0})
		case unicode.IsDigit(r):
			size = prefixLength(text, unicode.IsDigit)
			tokens = append(tokens, token{text: anyNumber, function: true})
		case unicode.IsLetter(r):
			size = wordLength(text)
			tokens = append(tokens, wordToken(withoutApostrophes(text[:size])))
		}
		text = text[size:]
	}
	return tokens
}

func wordToken(word string) token {
	return token{text: stem(word), word: word, function: englishFunctionWords[word]}
}

func withoutApostrophes(word string) string {
	for i := range len(word) {
		if word[i] == '\'' || word[i] >= utf8.RuneSelf {
			return strings.ReplaceAll(strings.ReplaceAll(word, "'", ""), "’", "")
		}
	}
	return word
}

// wordLength returns the length of the word that text starts with.
func wordLength(text string) int {
	for at, r := range text {
		if isPlain := 'a' <= r && r <= 'z'; !isPlain && !inWord(r) {
			return at
		}
	}
	return len(text)
}

func prefixLength(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

func inWord(r rune) bool {
	return r == '\'' || r == '’' || (unicode.IsLetter(r) || unicode.IsMark(r)) && !isUnspaced(r)
}

func isUnspaced(r rune) bool {
	if isCommonHan := 0x4E00 <= r && r <= 0x9FA5; isCommonHan {
		return true
	}
	return r >= 0x0E00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// functionPrefix returns the length of the longest Chinese function word that text starts with.
func functionPrefix(text string) int {
	const characterBytes, longestWord = 3, 3
	for length := longestWord * characterBytes; length > 0; length -= characterBytes {
		if length <= len(text) && chineseFunctionWords[text[:length]] {
			return length
		}
	}
	return 0
}

// stem removes the regular English inflections. Character n-grams relate the other forms of a word.
func stem(word string) string {
	const shortest = 3
	if base, ok := strings.CutSuffix(word, "ies"); ok && len(base) >= shortest-1 {
		return base + "y"
	}
	if len(word) > shortest && !strings.HasSuffix(word, "ss") {
		word = strings.TrimSuffix(word, "s")
	}
	base := word
	switch {
	case strings.HasSuffix(word, "ing"):
		base = word[:len(word)-len("ing")]
	case strings.HasSuffix(word, "ed"):
		base = word[:len(word)-len("ed")]
	case strings.HasSuffix(word, "e"):
		base = word[:len(word)-len("e")]
	}
	if len(base) >= shortest {
		word = base
	}
	last := len(word) - 1
	if last >= shortest && word[last] == word[last-1] && word[last] < utf8.RuneSelf {
		return word[:last]
	}
	return word
}

// Function words are a language's grammatical words, and the polite phrases that any request may use. They are listed
// because a few examples are too little to learn that "me" or "的" says nothing about the topic.
var (
	englishFunctionWords = wordSet(`
		a an the this that these those some any each every all both either another other such
		i me my mine myself we us our ours you your yours yourself he him his she her hers it its
		they them their theirs someone something anyone anything one
		im ive id ill youre youve youd youll hes shes weve theyre thats theres whats wheres whos hows lets
		am is are was were be been being do does did doing done have has had having
		will would shall should can could may might must
		not dont doesnt didnt isnt arent wasnt werent hasnt havent cant cannot couldnt wont wouldnt
		what which who whom whose when where why how
		of to in on at by for with from about as into onto over than up out off
		and or but if so because then there here also too very just really still yet now much many
		please kindly want wanna need like let know tell give get got help go going able`)

	chineseFunctionWords = wordSet(`
		的 了 吗 呢 吧 啊 呀 哦 嘛 啦 么 着 得 是 在 有 和 与 或 也 都 就 还 又 很 太 把 被 给 从 对 不 没
		我 你 您 他 她 它 们 这 那 个 一 些 请 想 要 能 会 帮 哪 谁 啥 几
		我们 你们 他们 这个 那个 这些 那些 一个 一下 一些 一点 这里 那里 自己
		什么 怎么 怎样 怎么样 怎么办 如何 为什么 哪里 哪儿 哪个 哪些 多少 是否 是不是 有没有 能不能
		可以 能否 需要 想要 应该 请问 麻烦 帮忙 告诉 知道 关于 已经 现在 没有 还是 但是 因为 所以 如果 然后 时候`)
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
