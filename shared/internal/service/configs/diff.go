package configs

import (
	"fmt"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxDiffBytes lets a page of versions, each with its diff, fit in one response.
const maxDiffBytes = 64 << 10

// diff compares two configs as YAML, without their secrets. The diff library limits its search, so configs that
// differ widely get a diff that is correct but may not be the shortest.
func diff(old, next protocol.Config) (string, error) {
	from, to := fmt.Sprint("version ", old.Version), fmt.Sprint("version ", old.Version+1)
	var texts [2]string
	for i, cfg := range []protocol.Config{old, next} {
		cfg.Version = 0
		text, err := config.YAML(config.Redact(cfg))
		if err != nil {
			return "", err
		}
		texts[i] = string(text)
	}
	text, err := udiff.ToUnified(from, to, texts[0], udiff.Lines(texts[0], texts[1]), udiff.DefaultContextLines)
	if len(text) > maxDiffBytes {
		end := strings.LastIndexByte(text[:maxDiffBytes], '\n') + 1
		text = fmt.Sprintf("%s… %d more lines\n", text[:end], strings.Count(text[end:], "\n"))
	}
	return text, err
}
