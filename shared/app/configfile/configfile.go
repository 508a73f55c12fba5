// Package configfile is what the command line does with a config file, without a router.
package configfile

import (
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/nearest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Fill puts the environment's values in the place of each ${NAME}, and keeps every key on its line. It fails with
// INVALID_CONFIG if a variable is not set.
func Fill(src []byte, getenv func(string) string) ([]byte, error) { return config.Fill(src, getenv) }

// RedactDiff hides the path of each address that a variable of the file gave, since a build's log may show the diff.
func RedactDiff(diff string, src []byte, getenv func(string) string) string {
	return config.RedactFilledPaths(diff, src, getenv)
}

// Findings are what can be said of a valid file on its own.
type Findings struct {
	Warnings []string
	// Unset lists the variables that have no value here, and Undeclared the targets that the file does not declare.
	// Neither is a fault: the variables may be set where the file is applied, and the agents may register.
	Unset, Undeclared string
}

// Check reads a file as a router would. It fails with INVALID_CONFIG or TOO_LARGE.
func Check(src []byte, getenv func(string) string) (Findings, error) {
	cfg, source, err := config.ParseFile(src, getenv)
	if err != nil {
		return Findings{}, err
	}
	snapshot, err := config.Compile(cfg)
	if err != nil {
		return Findings{}, err
	}
	names := source.CheckNames(&protocol.Config{}, &cfg, cfg.Agents)
	warnings := slices.Concat(source.Warnings, names.Mistakes, source.Shadows(snapshot.Rules, snapshot.Rules))
	return Findings{Warnings: warnings, Unset: source.Unset, Undeclared: names.Unknown}, nil
}

// LikelyMeaning finds the known name that a mistyped one probably means, as the warnings of Check do.
func LikelyMeaning(wrong string, known []string) (name string, found bool) {
	return nearest.Spelling(wrong, known)
}
