package classify

import (
	"iter"
	"slices"
	"strings"
	"sync"
)

// Cue is a word that is more typical of one intent than of any other.
type Cue struct {
	// Word is in the form that Words gives.
	Word   string
	Intent string
	// Lead is how far the word puts its intent ahead of the next one. It is about 1 for a word that says it all.
	Lead float64
}

// Cues returns the cues among the words of text, each once.
func (m *Model) Cues(text string) []Cue {
	var cues []Cue
	margins := make([]float32, len(m.intents))
	var space [usualTerms / 8]term
	tokens := m.read(text)
	for w := range cueWords(tokens) {
		m.measure(appendCueTerms(space[:0], tokens[w.from:w.to]), margins)
		intent, lead := leader(margins)
		if lead > 0 && !slices.ContainsFunc(cues, func(c Cue) bool { return c.Word == w.text }) {
			cues = append(cues, Cue{Word: w.text, Intent: m.intents[intent], Lead: float64(lead)})
		}
	}
	return cues
}

// Knows reports whether the model has learned the intent.
func (m *Model) Knows(intent string) bool {
	_, found := slices.BinarySearch(m.intents, intent)
	return found
}

// Words returns the words of text that may say something about a topic. Function words and small talk are left out.
// The forms of a word are made equal, so they are for comparing and not for showing.
func Words(text string) []string { return AppendWords(nil, text) }

// AppendWords appends Words(text) to texts.
func AppendWords(texts []string, text string) []string {
	var space [usualTokens]token
	tokens := appendTokens(space[:0], folded(text))
	texts = slices.Grow(texts, len(tokens))
	for w := range cueWords(tokens) {
		texts = append(texts, w.text)
	}
	return texts
}

// IsSmallTalk reports whether text only greets, thanks, agrees, or gives a number or a date.
func IsSmallTalk(text string) bool {
	if !fitsInPassage(text) {
		return false
	}
	var space [usualTokens]token
	tokens := appendTokens(space[:0], folded(text))
	for range cueWords(tokens) {
		return false
	}
	isSmallTalk := func(t token) bool { return !t.function || t.text == anyNumber }
	return slices.ContainsFunc(tokens, isSmallTalk)
}

// measure sets each intent's margin for the terms.
func (m *Model) measure(terms []term, margins []float32) {
	clear(margins)
	scale := weightStep / magnitude(terms)
	for _, t := range terms {
		for _, p := range m.postingsOf(t.feature) {
			margins[p>>16] += scale * t.weight * float32(int16(p))
		}
	}
}

// leader returns the place of the highest margin, and how far that is above the next one, or above 0.
func leader(margins []float32) (place int, lead float32) {
	var first, second float32
	for i, margin := range margins {
		if margin > first {
			place, first, second = i, margin, first
		} else {
			second = max(second, margin)
		}
	}
	return place, first - second
}

// cueWord is a token, or a pair of characters in a script that is written without spaces.
type cueWord struct {
	text string
	// It is made of tokens[from:to].
	from, to int
}

func cueWords(tokens []token) iter.Seq[cueWord] {
	return func(yield func(cueWord) bool) {
		isSmallTalk := smallTalk()
		for i := 0; i < len(tokens); i++ {
			t := tokens[i]
			if t.function {
				continue
			}
			if i+1 < len(tokens) && t.unspaced && tokens[i+1].unspaced && !tokens[i+1].function {
				pair := t.text + tokens[i+1].text
				if isSmallTalk[pair] {
					i++
					continue
				}
				// A character of small talk may be half of another word, as 行 is in 银行.
				isWord := !isSmallTalk[t.text] || !isSmallTalk[tokens[i+1].text]
				if isWord && !yield(cueWord{pair, i, i + 2}) {
					return
				}
			}
			if !isSmallTalk[t.text] && !yield(cueWord{t.text, i, i + 1}) {
				return
			}
		}
	}
}

func appendCueTerms(terms []term, word []token) []term {
	terms = appendWord(terms, word[0])
	if len(word) == 2 {
		terms = append(appendWord(terms, word[1]), adjacentPair(word[0], word[1]))
	}
	return terms
}

// smallTalk holds the words with which people answer, whatever the topic. Examples often have them too ("Thanks, now
// find me a hotel for Friday"), and are too few to show that they belong to no intent.
var smallTalk = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`
		yes yeah yep yup no nope nah ok okay sure alright right correct exactly maybe actually well else later
		good great fine nice perfect cool awesome excellent wonderful lovely sounds works
		thanks thx cheers appreciate lot sorry hi hello hey bye goodbye
		two three four five six seven eight nine ten first second third st nd rd th
		today tomorrow tonight morning afternoon evening pm oclock next
		monday tuesday wednesday thursday friday saturday sunday
		january february march april june july august september october november december
		好 嗯 行 哈 呗 噢 谢 多谢 感谢 非常 收到 明白 了解 清楚 确定 确认 再见 辛苦
		第 两 二 三 四 五 六 七 八 九 十 今天 明天 后天 上午 下午 晚上 周`) {
		set[stem(word)] = true
	}
	return set
})
