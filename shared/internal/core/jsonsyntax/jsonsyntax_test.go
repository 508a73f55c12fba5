package jsonsyntax

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFaultNamesWhatJSONLacks(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": NaN}`:     "NaN at byte 7",
		`[1, Infinity]`:  "Infinity at byte 5",
		`[-Infinity]`:    "Infinity at byte 3",
		`{"a": "NaN",}`:  "invalid character '}'",
		`{"a": Nothing}`: "invalid character 'N'",
		``:               "unexpected end",
	} {
		assert.Contains(t, Fault([]byte(text)), want, text)
	}
	assert.Empty(t, Fault([]byte(`{"a": "NaN"}`)))
}

func TestOnlyJSONHasANonNumber(t *testing.T) {
	for text, want := range map[string]bool{
		" {\"a\": NaN}\n": true, `[-Infinity]`: true,
		`NaN`: false, `[NaN] is what I got`: false, `{"a": "NaN"}`: false, `[Note]`: false, `{`: false,
	} {
		assert.Equal(t, want, HasNonNumber([]byte(text)), text)
	}
}

func TestProseInBracketsIsNotMeantAsJSON(t *testing.T) {
	for _, text := range []string{"[NaN] is what you got [sic]", "[Infinity War](https://films.example) [1]"} {
		assert.False(t, HasNonNumber([]byte(text)), text)
	}
}
