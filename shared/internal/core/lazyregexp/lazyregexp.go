// Package lazyregexp compiles patterns at their first use, so that they add nothing to a cold start.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New gives a function that compiles the expression once. Like regexp.MustCompile, that panics if it is invalid.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
