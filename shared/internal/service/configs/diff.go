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
	before, err := redactedYAML(old)
	if err != nil {
		return "", err
	}
	after, err := redactedYAML(next)
	if err != nil {
		return "", err
	}
	after = secretNotes(old, next) + after
	from, to := fmt.Sprint("version ", old.Version), fmt.Sprint("version ", old.Version+1)
	text, err := udiff.ToUnified(from, to, before, udiff.Lines(before, after), udiff.DefaultContextLines)
	if len(text) > maxDiffBytes {
		end := strings.LastIndexByte(text[:maxDiffBytes], '\n') + 1
		text = fmt.Sprintf("%s… %d more lines\n", text[:end], strings.Count(text[end:], "\n"))
	}
	return text, err
}

func redactedYAML(cfg protocol.Config) (string, error) {
	cfg.Version = 0
	text, err := config.YAML(config.RedactWithQueries(cfg))
	return string(text), err
}

// secretNotes is a YAML comment for each secret that gets another value. They go first, so a cut diff keeps them.
func secretNotes(old, next protocol.Config) string {
	var notes strings.Builder
	for _, place := range config.ChangedSecrets(old, next) {
		notes.WriteString("# secret changed: " + place + "\n")
	}
	return notes.String()
}
