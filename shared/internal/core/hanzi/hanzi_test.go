package hanzi

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpellingsOfAWordMeet(t *testing.T) {
	for _, spellings := range []string{
		"怎么开发票 怎麼開發票 怎麽開發票", "无法登录账号 無法登錄賬號 無法登錄帳號 无法登录帐号", "哪里 哪裡 哪裏", "等着 等著",
		"著名 着名", "回复 回覆 回復", "了解 瞭解", "什么 什麼 甚麼", "为何 為何 爲何", "在线 在線 在綫", "柜台 櫃檯 櫃枱 櫃臺",
		"卫生 衛生 衞生", "说明 說明 説明", "吃面 喫麪 吃麵", "干净 乾淨", "家具 傢俱", "联系 聯繫 聯係", "你好 妳好", "周末 週末",
	} {
		words := strings.Fields(spellings)
		for _, word := range words[1:] {
			assert.Equal(t, Fold(words[0]), Fold(word), word)
		}
	}
}

func TestOtherTextStays(t *testing.T) {
	for _, text := range []string{"", "Refund", "怎么开发票，吃了吗", "ガス 환불 𠮷", "\xff退\xe6款"} {
		assert.Equal(t, text, Fold(text))
	}
	assert.Equal(t, "a: 发票 \xff 号", string(AppendFolded([]byte("a: "), "發票 \xff 號")))
}

func TestFoldingTwiceChangesNothing(t *testing.T) {
	for r := rune(first); r <= last; r++ {
		once := Fold(string(r))
		require.Equal(t, once, Fold(once), "%c", r)
	}
}

func BenchmarkNewTable(b *testing.B) {
	for b.Loop() {
		newTable()
	}
}
