package spelling

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMend(t *testing.T) {
	v := NewVocabulary(strings.Fields("my is a where order bill ball refund please pto devolución заказ"))
	for typed, want := range map[string]string{
		"refnd": "refund", "reffund": "refund", "refumd": "refund", "erfund": "refund", "pleeeease": "please",
		"devolucion": "devolución", "закза": "заказ", "bll": "bill",
		"myorder": "my order", "whereismykettle": "where is my kettle", "refundoredr": "refund order",
		"myзаказ": "my заказ",
		// These stay as they are.
		"order": "", "border": "", "bull": "", "crypto": "", "qwxzv": "", "ny": "", "x": "", "\xff\xfe": "", "": "",
		strings.Repeat("myorder", 100): "",
	} {
		assert.Equal(t, want, strings.Join(v.Mend(typed), " "), typed)
	}
}

func TestEveryEnglishWordIsFound(t *testing.T) {
	words := strings.Fields(english)
	require.True(t, slices.IsSorted(words))
	for _, word := range words {
		if !isEnglish(word) || isEnglish(word+"_") {
			t.Fatalf("the search fails at %q", word)
		}
	}
}
