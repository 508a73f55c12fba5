package match

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/agent-reach/agent-reach/shared/internal/core/hanzi"
)

var caseFolder = cases.Fold()

// appendFolded appends text with its differences of letter case, character width and Chinese script removed. Most text
// is ASCII, Han and a few common signs, which need no normalizing, so those bypass the slower x/text.
func appendFolded(out []byte, text string) []byte {
	for text != "" {
		out, text = appendSimple(out, text)
		first, _ := utf8.DecodeRuneInString(text)
		han := isHan(first)
		end := strings.IndexFunc(text, func(r rune) bool { return isHan(r) != han })
		if end < 0 {
			end = len(text)
		}
		if han {
			out = hanzi.AppendFolded(out, text[:end])
		} else if end > 0 {
			out = hanzi.AppendFolded(out, norm.NFKC.String(caseFolder.String(norm.NFKC.String(text[:end]))))
		}
		text = text[end:]
	}
	return out
}

// appendSimple folds the ASCII and the common signs with which text begins, and returns the rest.
func appendSimple(out []byte, text string) (folded []byte, rest string) {
	previous, previousOut := 0, len(out)
	for at, r := range text {
		switch {
		case r < utf8.RuneSelf:
			previous, previousOut = at, len(out)
			out = append(out, lowerASCII(byte(r)))
		case '！' <= r && r <= '～': // ASCII in full width
			previous, previousOut = at, len(out)
			out = append(out, lowerASCII(byte(r-'！'+'!')))
		case isHan(r):
			return out, text[at:]
		case strings.ContainsRune("。、’‘“”—–《》「」【】", r):
			previous, previousOut = at, len(out)
			out = utf8.AppendRune(out, r)
		default:
			// This may be a combining mark that belongs to the previous character.
			return out[:previousOut], text[previous:]
		}
	}
	return out, ""
}

func isHan(r rune) bool { return 0x4E00 <= r && r <= 0x9FFF }

func isASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func lowerASCII(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
