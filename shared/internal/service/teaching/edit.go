package teaching

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/phrase"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// keys is a set of phrases, by phrase.Key.
type keys map[string]bool

func keysOf(texts []string) keys {
	set := make(keys, len(texts))
	for _, text := range texts {
		set[phrase.Key(text)] = true
	}
	return set
}

// distinct tidies texts, and drops the blank and the repeated ones.
func distinct(texts []string) (tidy []string) {
	seen := keys{"": true}
	for _, text := range texts {
		key := phrase.Key(text)
		if !seen[key] {
			seen[key] = true
			tidy = append(tidy, phrase.Tidy(text))
		}
	}
	return tidy
}

// edit says what addExamples did to a config.
type edit struct {
	changed  bool
	warnings []string
}

// addExamples makes the given texts examples of the named intent, and of no other.
func addExamples(cfg *protocol.Config, name string, examples []string) edit {
	intent := cfg.Intents[name]
	known := keysOf(intent.Examples)
	missing := slices.DeleteFunc(slices.Clone(examples), func(text string) bool { return known[phrase.Key(text)] })
	intent.Examples = append(intent.Examples, missing...)
	if cfg.Intents == nil {
		cfg.Intents = map[string]protocol.Intent{}
	}
	cfg.Intents[name] = intent

	moves := takeFromOthers(cfg.Intents, name, keysOf(examples))
	var warnings []string
	if skipped := len(examples) - len(missing); skipped > 0 {
		warnings = append(warnings, fmt.Sprintf("%q already has %d of these examples", name, skipped))
	}
	return edit{changed: len(missing) > 0 || len(moves) > 0, warnings: append(warnings, moves...)}
}

// takeFromOthers removes the taught phrases from all intents but the named one, and gives a warning for each.
func takeFromOthers(intents map[string]protocol.Intent, name string, taught keys) (warnings []string) {
	for _, other := range slices.Sorted(maps.Keys(intents)) {
		if other == name {
			continue
		}
		intent := intents[other]
		var kept []string
		for _, example := range intent.Examples {
			if taught[phrase.Key(example)] {
				warnings = append(warnings, fmt.Sprintf("the example %.80q moves from %q to %q", example, other, name))
			} else {
				kept = append(kept, example)
			}
		}
		intent.Examples = kept
		intents[other] = intent
	}
	return warnings
}
