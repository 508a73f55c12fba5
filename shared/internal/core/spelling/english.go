package spelling

import (
	_ "embed"
	"strings"
)

// english is a sorted list with a word on each line. It is searched where it lies, so it costs a cold start nothing.
//
//go:embed scowl/english.txt
var english string

// firstEnglishFrom returns the first English word that does not sort before text, or "" if there is none.
func firstEnglishFrom(text string) (found string) {
	for lines := english; lines != ""; {
		start := strings.LastIndexByte(lines[:len(lines)/2], '\n') + 1
		line, after, _ := strings.Cut(lines[start:], "\n")
		word := strings.TrimSuffix(line, "\r") // A checkout on Windows may have changed the line ends.
		if word < text {
			lines = after
		} else {
			found, lines = word, lines[:start]
		}
	}
	return found
}

func isEnglish(word string) bool { return firstEnglishFrom(word) == word }
