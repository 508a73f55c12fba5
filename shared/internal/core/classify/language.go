package classify

import "strings"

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
