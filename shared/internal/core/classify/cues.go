package classify

import (
	"slices"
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
	for _, w := range topicWords(tokenize(text)) {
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

// Words returns the words of text that may say something about a topic. Function words and small talk are left out.
// The forms of a word are made equal, so they are for comparing and not for showing.
func Words(text string) []string {
	var texts []string
	for _, w := range topicWords(tokenize(text)) {
		texts = append(texts, w.text)
	}
	return texts
}

// IsSmallTalk reports whether text only greets, thanks, agrees, or gives a number or a date.
func IsSmallTalk(text string) bool {
	tokens := tokenize(text)
	return len(topicWords(tokens)) == 0 && slices.ContainsFunc(tokens, isSmallTalk)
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

// topicWord is a token, or a pair of characters in a script that is written without spaces.
type topicWord struct {
	text   string
	tokens []token
}

func topicWords(tokens []token) []topicWord {
	var words []topicWord
	for i, t := range tokens {
		if !hasTopic(t) {
			continue
		}
		words = append(words, topicWord{t.text, tokens[i : i+1]})
		if i > 0 && t.unspaced && tokens[i-1].unspaced && hasTopic(tokens[i-1]) {
			words = append(words, topicWord{tokens[i-1].text + t.text, tokens[i-1 : i+1]})
		}
	}
	return words
}

func (w topicWord) terms() []term {
	terms := appendWord(nil, w.tokens[0])
	if len(w.tokens) == 2 {
		terms = append(appendWord(terms, w.tokens[1]), adjacentPair(w.tokens[0], w.tokens[1]))
	}
	return terms
}

func hasTopic(t token) bool { return !t.function && !isSmallTalk(t) }

func isSmallTalk(t token) bool { return t.text == anyNumber || smallTalk()[t.text] }

// smallTalk holds the words with which people answer, whatever the topic. Examples often have them too ("Thanks, now
// find me a hotel for Friday"), and are too few to show that they belong to no intent.
var smallTalk = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for _, t := range slices.Concat(tokenize(replies), tokenize(numbers), tokenize(dates)) {
		set[t.text] = true
	}
	return set
})

const (
	replies = `
		yes yeah yep yup no nope nah ok okay sure alright right correct exactly maybe actually well else later
		good great fine nice perfect cool awesome excellent wonderful lovely sounds works
		thanks thx cheers appreciate lot sorry hi hello hey bye goodbye
		好 嗯 谢 行 哈 呗 噢`
	numbers = `two three four five six seven eight nine ten first second third 1st 2nd 3rd 4th 两 二 三 四 五 六 七 八 九 十`
	dates   = `
		today tomorrow tonight morning afternoon evening pm oclock next
		monday tuesday wednesday thursday friday saturday sunday
		january february march april june july august september october november december`
)
