package phrase

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTidyLeavesOneLineOfValidText(t *testing.T) {
	assert.Equal(t, "Where is [31mmy \uFFFD parcel?", Tidy("\uFEFF Where\r\n\tis\x1b[31mmy \xff\u3000parcel? "))
	assert.Empty(t, Tidy(" \u200B\x00\n"))
}

func TestCaseWidthAndSpacingMakeNoOtherPhrase(t *testing.T) {
	for text, same := range map[string]string{
		"where is my parcel?": "  Where  IS\tmy\nparcel ?",
		"Straße 5":            "STRASSE ５",
		"我要退款,ok":             "我要 退款， OK",
	} {
		assert.Equal(t, Key(text), Key(same), text)
	}
	assert.NotEqual(t, Key("check in"), Key("checkin"))
	assert.NotEqual(t, Key("order 5"), Key("order 6"))
}
