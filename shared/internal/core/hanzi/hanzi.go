// Package hanzi makes traditional and simplified Chinese compare as equal, as case folding does for letters. It works
// a character at a time, so its result is for comparing and not for showing.
package hanzi

import (
	_ "embed"
	"strings"
	"sync"
	"unicode/utf8"
)

// OpenCC's tables have a character on each line, then a tab, and then its equivalents with the usual one first.
var (
	//go:embed opencc/TSCharacters.txt
	traditionalToSimplified string
	//go:embed opencc/TWVariantsRev.txt
	taiwanToTraditional string
	//go:embed opencc/HKVariantsRev.txt
	hongKongToTraditional string
)

// byContext adds common characters that OpenCC converts only within certain words (回覆 is 回复, but 覆盖 stays), or
// that people interchange in either script (帐号 and 账号). Folding them everywhere makes both spellings meet.
const byContext = "帐\t账\n覆\t复\n瞭\t了\n藉\t借\n俱\t具\n甚\t什\n妳\t你\n牠\t它\n沈\t沉\n揹\t背\n甦\t苏\n鍊\t链\n"

// The table spans the unified ideographs with extension A. Each takes three bytes in UTF-8.
const first, last = 0x3400, 0x9FFF

// table holds the folded form of each character, or zero for one that no source lists.
type table [last - first + 1]uint16

// folded is built on first use, so a router that sees no Chinese does not pay for it.
var folded = sync.OnceValue(newTable)

// Fold returns text with each Chinese character in its simplified form. Every byte offset stays the same.
func Fold(text string) string {
	if !strings.ContainsFunc(text, inTable) {
		return text
	}
	return string(AppendFolded(make([]byte, 0, len(text)), text))
}

// AppendFolded appends Fold(text) to out.
func AppendFolded(out []byte, text string) []byte {
	start := len(out)
	out = append(out, text...)
	for at, r := range text {
		if !inTable(r) {
			continue
		}
		simplified := folded()[r-first]
		if simplified != 0 {
			utf8.EncodeRune(out[start+at:], rune(simplified))
		}
	}
	return out
}

func inTable(r rune) bool { return first <= r && r <= last }

func newTable() *table {
	t := new(table)
	for _, source := range [...]string{byContext, traditionalToSimplified, taiwanToTraditional, hongKongToTraditional} {
		for line := range strings.Lines(source) {
			character, equivalents, _ := strings.Cut(line, "\t")
			from, _ := utf8.DecodeRuneInString(character)
			to, _ := utf8.DecodeRuneInString(equivalents)
			t.add(from, to)
		}
	}
	for i, to := range t {
		if to != 0 {
			t[i] = uint16(t.follow(rune(to)))
		}
	}
	return t
}

// add keeps the first entry for a character. It skips one that leads back to the character, as 吃 does by way of 喫.
func (t *table) add(from, to rune) {
	if !inTable(from) || !inTable(to) || t[from-first] != 0 {
		return
	}
	t[from-first] = uint16(from)
	if t.follow(to) != from {
		t[from-first] = uint16(to)
	}
}

// follow returns the end of a chain such as 帳, 帐, 账.
func (t *table) follow(r rune) rune {
	for {
		next := rune(t[r-first])
		if next == 0 || next == r {
			return r
		}
		r = next
	}
}
