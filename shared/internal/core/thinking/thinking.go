// Package thinking takes a model's think blocks out of its text, while the text arrives in pieces.
package thinking

import (
	"slices"
	"strings"
	"unicode"
)

// openingTags has the usual two, and those of ByteDance's and MiniMax's models.
var openingTags = []string{"<think>", "<thinking>", "<seed:think>", "<mm:think>"}

// Filter passes on the text outside think blocks. Where the pieces are cut does not change the result.
//
// A block at the start goes with the white space around it, even if it is never closed. Further on, a model may be
// writing about the tag. So there a block must be outside code, begin with a word or a new line, and be closed.
//
// The zero Filter is ready to use.
type Filter struct {
	// held is text that may turn out to be a block: the start of an opening tag, or all of an open block.
	held strings.Builder
	// closingTag is set within a block.
	closingTag string
	// space is the white space before the answer. It is dropped if there is a block beside it.
	space     strings.Builder
	hadBlock  bool
	answering bool
	inCode    bool
	// passed is what the present call returns.
	passed []byte
}

// Write takes the next piece, and gives the text that is now known to be part of the answer.
func (f *Filter) Write(piece string) string {
	f.passed = f.passed[:0]
	for _, r := range piece {
		if f.closingTag != "" {
			f.readInBlock(r)
		} else {
			f.readOutside(r)
		}
	}
	return string(f.passed)
}

// End gives the text that was held back and has turned out to be no block.
func (f *Filter) End() string {
	f.passed = f.passed[:0]
	cutOffWhileThinking := f.closingTag != "" && !f.answering
	if !cutOffWhileThinking {
		f.release()
		f.beginAnswer()
	}
	return string(f.passed)
}

func (f *Filter) readInBlock(r rune) {
	f.held.WriteRune(r)
	block := f.held.String()
	end := block[max(0, len(block)-len(f.closingTag)):]
	if strings.EqualFold(end, f.closingTag) {
		f.held.Reset()
		f.closingTag, f.hadBlock = "", true
	}
}

func (f *Filter) readOutside(r rune) {
	if f.held.Len() > 0 && f.extendTag(r) {
		return
	}
	f.release()
	if r == '<' && !f.inCode {
		f.held.WriteRune(r)
		return
	}
	f.pass(r)
}

// extendTag adds r to the held tag, or to the block that the tag opens. It reports false if r shows that there is none.
func (f *Filter) extendTag(r rune) bool {
	tag := strings.ToLower(f.held.String())
	if slices.Contains(openingTags, tag) {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '\n' && r != '\r' {
			return false
		}
		f.openBlock(tag)
		f.held.WriteRune(r)
		return true
	}
	tag += string(unicode.ToLower(r))
	if !slices.ContainsFunc(openingTags, func(whole string) bool { return strings.HasPrefix(whole, tag) }) {
		return false
	}
	f.held.WriteRune(r)
	if r == '>' && !f.answering {
		f.openBlock(tag)
	}
	return true
}

func (f *Filter) openBlock(tag string) { f.closingTag = "</" + strings.TrimPrefix(tag, "<") }

// release passes on the held text.
func (f *Filter) release() {
	for _, r := range f.held.String() {
		f.pass(r)
	}
	f.held.Reset()
}

func (f *Filter) pass(r rune) {
	if !f.answering && unicode.IsSpace(r) {
		f.space.WriteRune(r)
		return
	}
	f.beginAnswer()
	if r == '`' {
		f.inCode = !f.inCode // A fence has three, so it counts too.
	}
	f.passed = append(f.passed, string(r)...)
}

func (f *Filter) beginAnswer() {
	if !f.answering && !f.hadBlock {
		f.passed = append(f.passed, f.space.String()...)
	}
	f.answering = true
}
