package classify

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// refusal is a part of a message that says what the writer is not asking for: "I don't want a refund". A report that
// something fails or is missing, such as "I can't log in", is none.
type refusal struct {
	from, to int
	// object is what is refused.
	object string
	// firm is set if the wording says that the request lies elsewhere, as "instead of" and "…, just" do. Otherwise the
	// refusal may be the request itself: "I don't want these emails."
	firm bool
	// unwanted is set if the writer does not want the object, and clear if they only do not mean it.
	unwanted bool
}

// Refused returns the things that a text refuses, such as "a taxi" in "I don't need a taxi, just a map".
func Refused(text string) (objects []string) {
	for _, r := range findRefusals(readable(text)) {
		objects = append(objects, r.object)
	}
	return objects
}

// decisive reads the passage of a readable text that decides its intent.
func (m *Model) decisive(text string) reading {
	all := m.bestPassage(text)
	refusals := findRefusals(text)
	// In a long message, a refusal far from the best passage changes nothing.
	touches := func(r refusal) bool { return sharesTopic(m.read(r.object), all.tokens) }
	first := slices.IndexFunc(refusals, touches)
	if first < 0 {
		return all
	}
	rest := m.bestPassage(without(text, refusals))
	if m.restDecides(all, rest, refusals[first]) {
		return rest
	}
	return all
}

// restDecides reports whether the request lies in what remains of a message without its refusals.
func (m *Model) restDecides(all, rest reading, r refusal) bool {
	if !hasTopic(rest.tokens) || rest.evidence == nil {
		return false
	}
	intent, evidence := all.best()
	_, restEvidence := rest.best()
	restHasIntent := float64(restEvidence) >= m.chance()
	object := passage{r.object, m.read(r.object)}
	if m.isTaught(object) {
		return restHasIntent && moodOf(rest.passage) > statement
	}
	// agreement is 1 if the rest points most of all to the intent of the whole, and 0 if it does not point to it.
	agreement := rest.evidence[intent] / max(restEvidence, float32(m.chance()))
	// In "I don't need my booking, cancel it" the rest agrees, and only the refusal says what "it" is.
	const slightly, largely = 0.4, 0.7
	if r.unwanted && refersBack(rest.tokens) && agreement > slightly {
		return false
	}
	// In "can I use oil instead of butter" the object misleads nobody, and the wording is worth keeping.
	_, objectEvidence := m.weigh(object, 1).best()
	misleads := float64(objectEvidence) >= m.chance() && (agreement < largely || r.firm && r.unwanted && !restHasIntent)
	if !misleads && restEvidence < evidence {
		return false
	}
	// In "I don't want a refund, where is my stuff?" no intent is better than the refused one.
	asksSomethingElse := asks(rest.passage) && !refersBack(rest.tokens) && !isOwned(object.tokens)
	return restHasIntent || r.firm || asksSomethingElse
}

// owningWords show that the writer has the thing already, so that not wanting it asks for an end to it.
var owningWords = wordSet("my our your the this these more anymore 再 了 这个 这些")

func isOwned(object []token) bool {
	return slices.ContainsFunc(object, func(t token) bool { return owningWords[t.spelling()] })
}

// In Chinese the pronoun is often left out, and a closing 吧 is the sign.
var pronouns = wordSet("it them that this one 它 这个 那个 吧")

func refersBack(tokens []token) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return pronouns[t.spelling()] })
}

func sharesTopic(some, others []token) bool {
	return slices.ContainsFunc(topicTokens(some), func(t token) bool {
		return slices.ContainsFunc(others, func(other token) bool { return t.text == other.text })
	})
}

// isTaught reports whether some example makes its request by refusing much the same thing.
func (m *Model) isTaught(object passage) bool {
	words := topicTokens(object.tokens)
	taught := 0
	for _, t := range words {
		if _, found := slices.BinarySearch(m.refused, t.feature()); found {
			taught++
		}
	}
	return taught > 0 && 2*taught >= len(words)
}

// refusedFeatures returns the features of the words that an example does not want, unless it asks for something else.
func refusedFeatures(example string) []uint32 {
	var features []uint32
	for _, r := range findRefusals(norm.NFKC.String(example)) {
		if r.firm || !r.unwanted {
			continue
		}
		for _, t := range topicTokens(tokenize(r.object)) {
			features = append(features, t.feature())
		}
	}
	return features
}

func without(text string, refusals []refusal) string {
	var rest strings.Builder
	at := 0
	for _, r := range refusals {
		rest.WriteString(text[at:r.from])
		rest.WriteByte(' ')
		at = r.to
	}
	rest.WriteString(text[at:])
	return strings.Trim(rest.String(), " ,.;:!-—–。")
}
