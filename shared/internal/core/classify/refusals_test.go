package classify

import (
	"strings"
	"testing"
)

func TestWhatIsRefusedDoesNotDecide(t *testing.T) {
	assertIntents(t, shop(t), map[string][]string{
		"orders": {
			"I don't want a refund, just tell me where my parcel is",
			"I DON’T WANT A REFUND. WHERE IS MY PARCEL?",
			"i dont want a refund just tell me where my parcel is",
			"i do not need a refund where is my parcel",
			"Where is my parcel? I don't want a refund.",
			"I don't want a refund, my parcel hasn't arrived",
			"I don't want a refund or an invoice, I want my parcel",
			"I don't want to return it and I don't need the invoice, only the delivery status",
			"not a refund but the status of my parcel",
			"It's not a refund I want but my parcel",
			"I want my parcel, not a refund",
			"No need for a refund, track the delivery",
			"no refund, just the parcel status",
			"Instead of a refund, can you track my package?",
			"track my package rather than refund it",
			"Forget the refund, where's my order?",
			"never mind the invoice - has it shipped?",
			"I'm not asking for a refund; when will the parcel arrive?",
			"This isn't about the invoice. My package is late.",
			"Don't refund me, just track the parcel",
			"A refund is not what I need, where is my parcel?",
			"I don't want your newsletter, where is my parcel?",
			strings.Repeat(
				"We moved house in the spring. ",
				20,
			) + "I don't want a refund. Just tell me where my parcel is.",
			"不是要退款，我想问快递到哪了",
			"不是要退款我想问快递到哪了",
			"我不要退款，只想知道快递到哪了",
			"不用退款，帮我查一下物流",
			"我不想退貨，只想知道快遞到哪裡了",
			"不需要开发票 快递什么时候到",
			"退款就不用了，快递到哪了",
			"先不退款了，查一下物流",
			"别给我退款，告诉我快递在哪",
			"我要查物流，不是退款",
			"我想查快递而不是申请退货",
			"我没说要退款，快递呢",
			"退款不用了快递到哪了", "我不退款，只想问快递到哪了",
		},
		"after_sales": {
			"I don't need to know where my parcel is, I want a refund",
			"don't track the package, just refund it",
			"不用查快递了，我要退款",
		},
		"": {"I don't want a refund, just tell me a joke", "不是要退款，我想听个笑话", "I don't need a refund, where is my stuff?"},
	})
}

func TestANegativeThatIsTheRequestStillDecides(t *testing.T) {
	assertIntents(t, shop(t), map[string][]string{
		"account": {
			"I can't log in", "not able to log in, please help", "forget password", "I don't remember my password",
			"don't know my password, help", "no verification code, please help", "账号登录不上", "不能登录了，怎么办", "没收到验证码",
		},
		"orders": {
			"my parcel didn't arrive",
			"my parcel did not arrive but I paid",
			"not received my order, help",
			"是不是还没发货",
		},
		"after_sales": {
			"I haven't got my refund", "I don't want this any more", "I don't want this anymore, thanks",
			"I don't want the jacket, can I return it?", "我不想要了", "不想要了，申请退货", "要不要申请退货", "退款还没到",
		},
		"billing": {
			"I don't want my subscription, cancel it",
			"I no longer need the subscription, what now?",
			"不想再续费了",
		},
		"unsubscribe": {
			"I don't want your newsletter", "I don't want the newsletter, just stop", "please do not text me",
			"I don't want your newsletter, my order came long ago", "不要再发短信了，太烦人",
		},
	})
}
