package classify

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// maxRefusals bounds the work on a text that is full of them.
const maxRefusals = 32

// findRefusals returns the refusals of a text in order. They do not overlap.
func findRefusals(text string) []refusal {
	text = searchable(text)
	var found []refusal
	for at := 0; at < len(text) && len(found) < maxRefusals; {
		end := at + clauseLength(text[at:])
		r, ok := firstRefusal(text[at:end], text[end:])
		if !ok {
			at = end
			continue
		}
		r.from, r.to = at+r.from, at+r.to
		found = append(found, r)
		at = r.to
	}
	return found
}

// clauseLength returns the length of the clause that text starts with, or of a passage if the clause is longer.
func clauseLength(text string) int {
	characters := 0
	for at, r := range text {
		characters++
		_, size := utf8.DecodeRuneInString(text[at:])
		if characters == maxCharacters || endsClause(r, text[at+size:]) {
			return at + size
		}
	}
	return len(text)
}

// firstRefusal returns the first refusal in a clause. The text that follows the clause may make it firm.
func firstRefusal(clause, following string) (first refusal, found bool) {
	for _, form := range formsFor(clause) {
		r, ok := form.find(clause)
		if ok && (!found || r.from < first.from) {
			first, found = r, true
		}
	}
	if found {
		const lookAhead = 40
		next := clause[first.to:] + " " + firstCharacters(following, lookAhead)
		first.firm = first.firm || grammar().contrast.MatchString(next)
	}
	return first, found
}

// formsFor returns the forms of each language in which the clause has a negative word. That spares most clauses the
// patterns, which are slow.
func formsFor(clause string) []form {
	var forms []form
	if containsAny(clause, englishNegatives) {
		forms = append(forms, grammar().english...)
	}
	if containsAny(clause, chineseNegatives) {
		forms = append(forms, grammar().chinese...)
	}
	return forms
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

var (
	englishNegatives = []string{
		"no ", "not ", "n't", "n’t", "dont", "didnt", "doesnt", "wont", "isnt", "arent",
		"instead", "rather", "opposed", "forget", "never", "ignore",
	}
	chineseNegatives = []string{"不", "别", "无需", "没", "而非", "算了"}
)

// form is a way to refuse something. Its pattern's one group holds the object and whatever follows it in the clause.
type form struct {
	pattern *regexp.Regexp
	// signs are texts of which every match holds one. They are far quicker to look for than the pattern.
	signs []string
	// unless, if set, matches the objects that make the clause a report and no refusal: "not working".
	unless *regexp.Regexp
	// closed is set if the refusing words come after the object: "a refund is not what I want".
	closed         bool
	firm, unwanted bool
}

func (f form) find(clause string) (refusal, bool) {
	if !containsAny(clause, f.signs) {
		return refusal{}, false
	}
	match := f.pattern.FindStringSubmatchIndex(clause)
	if match == nil {
		return refusal{}, false
	}
	object, end := clause[match[2]:match[3]], match[1]
	if f.unless != nil && f.unless.MatchString(object) {
		return refusal{}, false
	}
	if !f.closed {
		object = object[:objectLength(object)]
		end = match[2] + len(object)
	}
	r := refusal{from: match[0], to: end, object: object, firm: f.firm, unwanted: f.unwanted}
	return r, hasTopic(tokenize(object))
}

// objectLength finds where the next thought starts, in a clause that has no comma before it.
func objectLength(text string) int {
	const maxTries = 4
	for _, match := range grammar().nextThought.FindAllStringIndex(text, maxTries) {
		if hasTopic(tokenize(text[:match[0]])) {
			return match[0]
		}
	}
	return len(text)
}

// compile lets a space in pattern stand for any spacing, and an apostrophe for either kind or for none.
func compile(pattern string) *regexp.Regexp {
	return regexp.MustCompile(strings.NewReplacer(" ", `\s+`, "'", `['’]?`).Replace(pattern))
}

// objectPattern takes the rest of a clause, but leaves the mark that ends a sentence.
const objectPattern = `([^.?!。]+)`

func englishForms() []form {
	const (
		start   = `^\W*(?:(?:ok|okay|no|oh|so|and|but|actually|please|just|let's|you can) )*`
		subject = `(?:\b(?:i|we)(?:'m|'re|'d| am| are| would)? |\b(?:it|this|that)(?:'s| is)? )?(?:\w+ly |just )?\b`
		doNot   = `(?:do not|don't|did not|didn't|won't|no longer|never|(?:\w+ ){1,2}does(?: not|n't))(?: \w+ly| even)?`
		asking  = `(?:asking|calling|writing|talking|looking|here)(?: for| about| to)`
		article = `(?:an?|the|my|about|for) `
	)
	report := compile(`^(?:\w+ing|\w+ed|\w+ly|able|yet|sure|even|happy|know|have|has|see|get|got|remember|understand|` +
		`recogni[sz]e|forget|think|like|sent|paid|valid|correct|available|good|longer|one|idea|in|on|at|to)\b`)
	signs := strings.Fields
	return []form{
		{
			pattern: compile(`\b(?:instead of|rather than|as opposed to) ` + objectPattern),
			signs:   signs("instead rather opposed"), firm: true,
		},
		{
			pattern: compile(start + `(?:forget about|forget the|nevermind|never mind) ` + objectPattern),
			signs:   signs("forget mind"), firm: true,
		},
		{
			pattern: compile(start + `(?:forget|ignore) ` + objectPattern),
			signs:   signs("forget ignore"), unless: compile(`^(?:to|(?:my )?pass\w*)\b`),
		},
		{
			pattern: compile(subject + `(?:not|isn't) (?:` + asking + `|after an?|about) ` + objectPattern),
			signs:   signs("asking calling writing talking looking here after about"), firm: true,
		},
		{
			pattern: compile(subject + doNot + ` (?:mean|ask(?:ed)? (?:for|about)|care about) ` + objectPattern),
			signs:   signs("mean ask care"),
		},
		{
			pattern: compile(subject + doNot + ` (?:want|wanna|need|require|wish)(?:ed)? ` + objectPattern),
			signs:   signs("want wanna need require wish"), unwanted: true,
		},
		{
			pattern: compile(subject + `(?:not interested|not trying|rather not) ` + objectPattern),
			signs:   signs("interested trying rather"), unwanted: true,
		},
		{pattern: compile(`\b(?:there(?:'s| is) )?no need ` + objectPattern), signs: signs("need"), unwanted: true},
		{
			pattern: compile(start + `(?:do not|don't) ` + objectPattern),
			signs:   signs("do"), unless: report, unwanted: true,
		},
		{pattern: compile(start + `(?:not|no) ` + objectPattern), signs: signs("no"), unless: report},
		{pattern: compile(`\b(?:and|but) not ` + objectPattern), signs: signs("and but"), unless: report},
		{
			pattern: compile(`\b(?:it(?:'s| is)|this is|that's|want|need) not (` + article + `.+?) but\b`),
			signs:   signs("but"), closed: true, firm: true,
		},
		{
			pattern: compile(`^(.+?) (?:is not|isn't|are not|aren't|not) ` +
				`(?:needed|necessary|required|what (?:i|we)(?:'m| am)? \w+|the (?:problem|issue))`),
			signs: signs("needed necessary required what problem issue"), closed: true,
		},
	}
}

func chineseForms() []form {
	// Only a subject and adverbs may come first. That passes over 是不是, 要不要 and 找个不用排队的餐馆.
	const start = `(?:^\s*|我们?|\s)(?:也|并|先|就|都|真的|其实|暂时|现在|已经|根本|你|您|请)*`
	signs := strings.Fields
	return []form{
		{
			pattern: compile(start + `(?:不是(?:想要|想|要|来|问|说|为了)|没有?(?:想|要|说|问|打算))` + objectPattern),
			signs:   signs("不是 没"), firm: true,
		},
		{pattern: compile(`而(?:不是|非)` + objectPattern), signs: signs("而"), firm: true},
		{pattern: compile(start + `不是` + objectPattern), signs: signs("不是")},
		{
			pattern: compile(start + `(?:不想要|不想|不要|不用|不需要|不必|不打算|无需|别)` + objectPattern),
			signs:   signs("不想 不要 不用 不需要 不必 不打算 无需 别"), unless: compile(`^(?:的|人|了)`), unwanted: true,
		},
		{
			pattern: compile(`^\s*(?:我|先|暂时)*不([^能会行见对知小好是].{0,8}?)了`),
			signs:   signs("了"), closed: true, unwanted: true,
		},
		{
			pattern: compile(`^\s*(?:我|先|暂时)*不([^能会行见对知小好是].)[\s\pP]`),
			signs:   signs("不"), closed: true, unwanted: true,
		},
		{
			pattern: compile(`^(.+?)(?:(?:不用|不要|不需要|不必|不急|不管|不办|就算)了|(?:不用|不需要|不急)(?:[\s\pP]|$))`),
			signs:   signs("不用 不要 不需要 不必 不急 不管 不办 就算"), closed: true, unwanted: true,
		},
	}
}

type refusalGrammar struct {
	// Of forms that match at the same place, the first counts.
	english, chinese []form
	// nextThought matches where an object ends, and contrast matches the words after a refusal that make it firm.
	nextThought, contrast *regexp.Regexp
}

// grammar is compiled on first use, to spare a cold start.
var grammar = sync.OnceValue(func() refusalGrammar {
	return refusalGrammar{
		english: englishForms(),
		chinese: chineseForms(),
		nextThought: compile(`\b(?:but|just|only|instead|rather|because|since|so|please|i'd|i'm|where's|what's|` +
			`(?:i|we) (?:just|only|want|need|would)|(?:can|could) (?:you|i)|(?:tell|show|give|send) me|` +
			`(?:where|when|what|how|why) (?:is|are|do|does|can|will))\b|` +
			`而是|但是|只是|就是|是想|是要|我只|我就|我是|我想|我要|只想|只要|就想|想问|帮我|请问|请帮|给我|告诉我|\s\p{Han}`),
		contrast: compile(
			`^[\s\pP]*(?:(?:i|we)(?:'m|'d| am| would)? )?(?:just|only|instead|rather|simply|want|need|like)\b|` +
				`^[\s\pP]*我?(?:而是|只|就想|就是|是|想|要)`,
		),
	}
})
