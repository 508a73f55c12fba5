// Package nearest finds the known name that a mistyped one probably means.
package nearest

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// ButForCase finds the name that differs from wrong in nothing but letter case.
func ButForCase(wrong string, known []string) (name string, found bool) {
	i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, wrong) })
	if i < 0 {
		return "", false
	}
	return known[i], true
}

// Spelling finds the name that is fewest slips of the hand away from wrong. Letter case, character width and the
// signs between words do not count. Names such as worker_1 and worker_2 are siblings, and no slip of each other.
func Spelling(wrong string, known []string) (name string, found bool) {
	typed := bare(wrong)
	least := allowedSlips(typed) + 1
	for _, candidate := range known {
		meant := bare(candidate)
		longer := utf8.RuneCountInString(meant) - utf8.RuneCountInString(typed)
		if max(longer, -longer) >= least {
			continue
		}
		distance := slips(typed, meant)
		if distance < least && (distance == 0 || !siblings(wrong, candidate)) {
			name, found, least = candidate, true, distance
		}
	}
	return name, found
}

func allowedSlips(typed string) int {
	switch length := utf8.RuneCountInString(typed); {
	case length < 3:
		return 0
	case length < 8:
		return 1
	default:
		return 2
	}
}

// slips is the edit distance, in which two neighbours that have changed places count as one slip.
func slips(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance != 2 {
		return distance
	}
	letters := []rune(a)
	for i := 1; i < len(letters); i++ {
		swapped := slices.Clone(letters)
		swapped[i-1], swapped[i] = swapped[i], swapped[i-1]
		if string(swapped) == b {
			return 1
		}
	}
	return distance
}

func bare(name string) string { return strings.Join(words(name), "") }

func words(name string) []string {
	isSign := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("_-.=", r) }
	return strings.FieldsFunc(strings.ToLower(norm.NFKC.String(name)), isSign)
}

// siblings reports whether two names differ only in their digits, or in a last word as short as "eu" or "b".
func siblings(a, b string) bool {
	withoutDigits := func(name string) string {
		return strings.Join(strings.FieldsFunc(bare(name), unicode.IsDigit), "")
	}
	stem := func(name string) string {
		parts := words(name)
		if last := len(parts) - 1; last > 0 && len(parts[last]) <= 2 {
			parts = parts[:last]
		}
		return strings.Join(parts, "")
	}
	return withoutDigits(a) == withoutDigits(b) || stem(a) == stem(b)
}
