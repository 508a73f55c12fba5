package classify

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agent-reach/agent-reach/shared/internal/core/spelling"
)

// maxVocabulary bounds the search for the word that a typo stands for.
const maxVocabulary = 20_000

// newVocabulary returns the commonest words of the examples, and the function words.
func newVocabulary(counts map[string]int) *spelling.Vocabulary {
	words := slices.Concat(slices.Collect(maps.Keys(counts)), slices.Collect(maps.Keys(englishFunctionWords)))
	slices.SortFunc(
		words,
		func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) },
	)
	words = slices.Compact(words)
	return spelling.NewVocabulary(words[:min(len(words), maxVocabulary)])
}

// read returns the tokens of a short text that a user typed. Where the examples do not have a word, it reads what was
// probably meant.
func (m *Model) read(text string) []token {
	if m.format == firstFormat {
		return split(normalize(text))
	}
	var space [usualTokens]token
	typed := m.rejoin(appendTokens(space[:0], folded(text)))
	tokens := make([]token, 0, len(typed))
	for _, t := range typed {
		tokens = m.appendMended(tokens, t)
	}
	return m.withoutOtherScripts(tokens)
}

func (m *Model) knows(t token) bool { return m.postingsOf(t.feature()) != nil }

func (m *Model) knowsPair(first, second token) bool {
	return m.postingsOf(adjacentPair(first, second).feature) != nil
}

// rejoin makes one word of two, as in "pass word" or "log in", if that is how the examples write it.
func (m *Model) rejoin(tokens []token) []token {
	joined := tokens[:0]
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		if i+1 < len(tokens) && m.areOneWord(t, tokens[i+1]) {
			t = wordToken(t.word + tokens[i+1].word)
			i++
		}
		joined = append(joined, t)
	}
	return joined
}

func (m *Model) areOneWord(first, second token) bool {
	const shortest = 5
	if first.word == "" || second.word == "" || first.function && second.function {
		return false
	}
	word := first.word + second.word
	return len(word) >= shortest && m.vocabulary.Has(word) && !m.knowsPair(first, second)
}

// appendMended appends the tokens that were probably meant by t.
func (m *Model) appendMended(tokens []token, t token) []token {
	if t.word == "" || t.function || m.knows(t) {
		return append(tokens, t)
	}
	if foreignFunctionWords[t.word] {
		return tokens
	}
	if words, found := shorthand[t.word]; found {
		return appendTokens(tokens, words)
	}
	if pair := m.asKnownPair(t.word); pair != nil {
		return append(tokens, pair...)
	}
	if words := m.vocabulary.Mend(t.word); words != nil {
		return appendTokens(tokens, strings.Join(words, " "))
	}
	return append(tokens, t)
}

// asKnownPair makes two words of one, as in "login", if that is how the examples write it.
func (m *Model) asKnownPair(word string) []token {
	const shortest = 2
	for at := shortest; at <= len(word)-shortest; at++ {
		if !m.vocabulary.Has(word[:at]) || !m.vocabulary.Has(word[at:]) {
			continue
		}
		first, second := wordToken(word[:at]), wordToken(word[at:])
		if m.knowsPair(first, second) {
			return []token{first, second}
		}
	}
	return nil
}

// script is a family of writing systems. A number has none.
type script int

const (
	noScript script = iota
	latin
	unspacedScript
	otherScript
)

func (t token) script() script {
	first, _ := utf8.DecodeRuneInString(t.text)
	switch {
	case t.unspaced:
		return unspacedScript
	case t.word == "":
		return noScript
	case first < utf8.RuneSelf || unicode.Is(unicode.Latin, first):
		return latin
	default:
		return otherScript
	}
}

// withoutOtherScripts keeps an aside in another language from drowning a request. If the examples know topic words
// of one script in the text and none of another, each stretch of the other counts as one unknown word at most.
func (m *Model) withoutOtherScripts(tokens []token) []token {
	if !mixesScripts(tokens) {
		return tokens
	}
	var known [otherScript + 1]bool
	for _, t := range topicTokens(tokens) {
		known[t.script()] = known[t.script()] || m.knows(t)
	}
	if !slices.Contains(known[:], true) {
		return tokens
	}
	known[noScript] = true
	var kept []token
	for len(tokens) > 0 {
		length := 1
		for length < len(tokens) && tokens[length].script() == tokens[0].script() {
			length++
		}
		stretch := tokens[:length]
		if !known[tokens[0].script()] {
			stretch = topicTokens(stretch)
			stretch = stretch[:min(1, len(stretch))]
		}
		kept = append(kept, stretch...)
		tokens = tokens[length:]
	}
	return kept
}

func mixesScripts(tokens []token) bool {
	seen := noScript
	for _, t := range tokens {
		switch own := t.script(); {
		case own == noScript:
		case seen == noScript:
			seen = own
		case own != seen:
			return true
		}
	}
	return false
}

// shorthand holds common abbreviations that are too far from their words to pass for typos.
var shorthand = map[string]string{
	"u": "you", "ur": "your", "r": "are", "y": "why", "pls": "please", "plz": "please", "wat": "what", "wht": "what",
	"hw": "how", "abt": "about", "thx": "thanks", "gimme": "give me", "lemme": "let me", "gonna": "going to",
	"acct": "account", "pwd": "password", "msg": "message", "amt": "amount", "pkg": "package", "appt": "appointment",
}

// foreignFunctionWords are the function words and courtesies of languages that people often mix with English in Latin
// letters: Hindi, Spanish, Portuguese, French, German and Indonesian. They would otherwise count as unknown topics.
var foreignFunctionWords = wordSet(`
	hai hain ho hoga hua tha thi ka ki ke ko se mein mai mera meri mere mujhe muje hum aap apna apka kya kyu kyon kaise
	kab kahan kaha kitna kaun nahi nhi nahin kar karo kare karna karu raha rahi gaya chahiye batao bataye aur ye yeh bhi
	abhi tak liye ji bhai yaar
	el los las una del al por para que qué como cómo donde dónde cuando cuándo mi mis es esta está quiero necesito puedo
	hola gracias meu minha não nao uma onde quero preciso obrigado olá
	le les des une je mon mes est où pas veux vous bonjour merci svp
	der das ein eine ich mein meine ist und nicht wo wie bitte danke hallo
	saya aku mau tolong bisa tidak yang apa bagaimana dimana ini itu sudah belum`)
