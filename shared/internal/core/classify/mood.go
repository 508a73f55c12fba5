package classify

import (
	"slices"
	"strings"
)

// mood says how much a passage looks like a request. Later values look more like one.
type mood int

const (
	// courtesy has no topic: "Hello, how are you?"
	courtesy mood = iota
	// statement tells something, and is most often background: "We moved house in May."
	statement
	// unclear is anything else, such as a command, a complaint or a few keywords: "Track order 12."
	unclear
	// request is worded as a wish or a question: "I need my invoice."
	request
	// question has a question mark.
	question
)

func moodOf(p passage) mood {
	switch {
	case !hasTopic(p.tokens):
		return courtesy
	case hasQuestionMark(p):
		return question
	case asks(p):
		return request
	case onlyThanks(p):
		return courtesy
	case narrates(p.tokens) && !reportsTrouble(p.tokens):
		return statement
	default:
		return unclear
	}
}

func hasTopic(tokens []token) bool { return len(fromTopic(tokens)) > 0 }

// topicTokens returns the tokens that are neither function words nor mere politeness.
func topicTokens(tokens []token) []token {
	var found []token
	for rest := fromTopic(tokens); len(rest) > 0; rest = fromTopic(rest[1:]) {
		found = append(found, rest[0])
	}
	return found
}

// fromTopic returns the tokens from the first topic token on.
func fromTopic(tokens []token) []token {
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		if t.unspaced && i+1 < len(tokens) && courtesyWords[t.text+tokens[i+1].text] {
			i++
		} else if !t.function && !courtesyWords[t.spelling()] {
			return tokens[i:]
		}
	}
	return nil
}

func (t token) spelling() string {
	if t.word != "" {
		return t.word
	}
	return t.text
}

// onlyThanks is true of "Thanks for your time", but not of "Thanks, my card is lost".
func onlyThanks(p passage) bool { return p.tokens[0].text == "thank" && !strings.Contains(p.text, ",") }

func hasQuestionMark(p passage) bool {
	return strings.Contains(p.text, "?") || strings.Contains(p.text, "؟")
}

func asks(p passage) bool {
	if hasQuestionMark(p) || questionOpeners[opening(p.tokens)] {
		return true
	}
	for i, t := range p.tokens {
		following := p.tokens[i+1:]
		isCue := askingWords[t.spelling()] ||
			len(following) > 0 && askingPairs[t.spelling()+"_"+following[0].spelling()]
		if isCue && !onlyTells(following) {
			return true
		}
	}
	return false
}

// onlyTells reports whether the words after "I want" or "please" are no request: "to say that", "forgive".
func onlyTells(following []token) bool {
	const reach = 4
	isTelling := func(t token) bool { return tellingWords[t.spelling()] }
	return slices.ContainsFunc(following[:min(reach, len(following))], isTelling)
}

// narrates goes by the first word. Chinese leaves out its subjects, so there anything that does not ask counts.
func narrates(tokens []token) bool {
	return tokens[0].unspaced || statementOpeners[opening(tokens)]
}

func reportsTrouble(tokens []token) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return troubleWords[t.spelling()] })
}

// opening returns the first word that is no greeting and no conjunction.
func opening(tokens []token) string {
	first := slices.IndexFunc(tokens, func(t token) bool { return !courtesyWords[t.word] && !conjunctions[t.word] })
	if first < 0 {
		return ""
	}
	return tokens[first].word
}

var (
	// courtesyWords greet, thank, apologize and lead up to a question.
	courtesyWords = wordSet(`
		hi hello hey dear greetings good morning afternoon evening day sir madam team everyone folks guys support
		hope well fine great nice lovely wonderful thanks thank thx cheers appreciate appreciated advance lot
		best kind warm regards sincerely wishes bye goodbye sorry apologies bother excuse
		ok okay yes yeah no nope oh um sure sounds anyway anyways actually basically honestly however though
		quick question ask asking wondering wanted all only more anymore longer again right thing today instead rather
		好 嗯 哈 喂 亲 嗨 谢 问 先 只 再
		你好 大家 早上 上午 下午 晚上 客服 感谢 多谢 辛苦 打扰 抱歉 意思 希望 顺利 愉快 再见 问题 咨询 其实 顺便 另外`)

	askingWords = wordSet(`
		please pls plz kindly wondering wanna
		吗 请 帮 哪 谁 啥 请问 麻烦 帮忙 告诉 想要 需要 什么 怎么 怎样 怎么样 怎么办 如何 为什么 哪里 哪儿 哪个 哪些 多少
		是否 是不是 有没有 能不能 能否`)
	askingPairs = wordSet(`
		i_want i_need we_want we_need id_like wed_like would_like would_love just_want just_need to_know looking_for
		can_you could_you would_you will_you can_i could_i may_i should_i do_i do_you is_there are_there
		tell_me show_me give_me send_me help_me me_know how_do how_can how_to much_is long_will
		where_is where_are where_can what_is what_are when_is when_will why_is question_is
		我_想 我_要 想_问 想_知道 给_我`)
	questionOpeners = wordSet(`
		what whats which who whos where wheres why how hows can could would will should do does did is are am has need`)

	troubleWords = wordSet(`
		cant cannot unable didnt doesnt hasnt havent isnt wont not failed fails broken wrong error problem issue missing
		不 没 没有 无 败 坏 错`)
	tellingWords = wordSet(`say thank mention note forgive excuse bear apologize apologise 说 介`)

	statementOpeners = wordSet(`
		i im ive id ill we weve my our you youre your he hes she shes his her it its they theyre their the a an
		this that thats these those there theres last yesterday as after before since because although while when
		in on at for from to with`)
	conjunctions = wordSet(`and but so also then now just`)
)
