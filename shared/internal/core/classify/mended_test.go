package classify

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMendedChangesOnlyWhatIsMistyped(t *testing.T) {
	examples, _ := customerService(t, "english")
	model := train(t, examples)
	for text, want := range map[string]string{
		"Where is my pakage, Ada?":        "Where is my package, Ada?",
		"whereismyorder 42":               "where is my order 42",
		"Has the courier picked it up?":   "Has the courier picked it up?",
		"Ich möchte mein Geld zurück. 退款": "Ich möchte mein Geld zurück. 退款",
		"":                                "",
	} {
		assert.Equal(t, want, model.Mended(text))
	}
}
