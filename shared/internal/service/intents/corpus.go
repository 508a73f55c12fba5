package intents

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Corpus holds the examples of each intent.
type Corpus map[string][]string

// Collect gathers the examples of the config's intents and of agents, sorted and without repeats.
// An intent without examples is left out.
func Collect(intents map[string]protocol.Intent, agents []protocol.Registration) Corpus {
	corpus := Corpus{}
	add := func(intent string, examples []string) {
		for _, example := range examples {
			example = strings.TrimSpace(example)
			if example != "" && intent != "" {
				corpus[intent] = append(corpus[intent], example)
			}
		}
	}
	for name, intent := range intents {
		add(name, intent.Examples)
	}
	for _, agent := range agents {
		for capability, examples := range agent.Examples {
			add(capability, examples)
		}
	}
	for intent, examples := range corpus {
		slices.Sort(examples)
		corpus[intent] = slices.Compact(examples)
	}
	return corpus
}

// Size is the number of examples.
func (c Corpus) Size() int {
	size := 0
	for _, examples := range c {
		size += len(examples)
	}
	return size
}

// digest identifies the model that c trains. It is empty if there are no examples.
func (c Corpus) digest() string {
	if c.Size() == 0 {
		return ""
	}
	return digestOf(classify.FormatVersion, c)
}

func digestOf(parts ...any) string {
	sum := sha256.Sum256(jsontext.Raw(parts))
	return hex.EncodeToString(sum[:16])
}
