package classify

import (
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
	for _, w := range cueWords(m.read(text)) {
		if slices.ContainsFunc(cues, func(c Cue) bool { return c.Word == w.text }) {
			continue
		}
		m.measure(w.terms(), margins)
		if intent, lead := leader(margins); lead > 0 {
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
func Words(text string) []string {
	var texts []string
	for _, w := range cueWords(tokenize(text)) {
		texts = append(texts, w.text)
	}
	return texts
}

// IsSmallTalk reports whether text only greets, thanks, agrees, or gives a number or a date.
func IsSmallTalk(text string) bool {
	if !fitsInPassage(text) {
		return false
	}
	tokens := tokenize(text)
	isSmallTalk := func(t token) bool { return !t.function || t.text == anyNumber }
	return len(cueWords(tokens)) == 0 && slices.ContainsFunc(tokens, isSmallTalk)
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
	text   string
	tokens []token
}

func cueWords(tokens []token) []cueWord {
	var words []cueWord
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		if t.function {
			continue
		}
		if i+1 < len(tokens) && t.unspaced && tokens[i+1].unspaced && !tokens[i+1].function {
			pair := t.text + tokens[i+1].text
			if smallTalk()[pair] {
				i++
				continue
			}
			// A character of small talk may be half of another word, as 行 is in 银行.
			if !smallTalk()[t.text] || !smallTalk()[tokens[i+1].text] {
				words = append(words, cueWord{pair, tokens[i : i+2]})
			}
		}
		if !smallTalk()[t.text] {
			words = append(words, cueWord{t.text, tokens[i : i+1]})
		}
	}
	return words
}

func (w cueWord) terms() []term {
	terms := appendWord(nil, w.tokens[0])
	if len(w.tokens) == 2 {
		terms = append(appendWord(terms, w.tokens[1]), adjacentPair(w.tokens[0], w.tokens[1]))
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
