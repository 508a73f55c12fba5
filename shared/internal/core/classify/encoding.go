package classify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/spelling"
)

// FormatVersion is the first byte of an encoded model. Raise it with any change to the layout, or to a phrase's
// features or score, so that stored models are trained again. Decode must go on reading the earlier formats, because
// after an upgrade such a model routes until that is done.
const FormatVersion = 2

// firstFormat has no vocabulary and no refused words, and tells traditional Chinese from simplified.
const firstFormat = 1

var errDamaged = errors.New("the intent model is damaged")

// header follows the format version, and after the first format a wordsHeader follows it. Then come the length of each
// intent's name, the names, the model's arrays, and the vocabulary with spaces between its words. All is little-endian.
type header struct {
	Intents, Examples, NameBytes, Features, Postings uint32
}

func (h header) bodyBytes() int64 {
	return 4*int64(h.Intents) + int64(h.NameBytes) + (4+4)*int64(h.Features) + 4 + 4*int64(h.Postings)
}

type wordsHeader struct {
	Refused, VocabularyBytes uint32
}

func (h wordsHeader) bodyBytes() int64 { return 4*int64(h.Refused) + int64(h.VocabularyBytes) }

// Encode returns the model in a compact form that Decode reads quickly.
func (m *Model) Encode() []byte {
	lengths := make([]uint32, len(m.intents))
	var names []byte
	for i, intent := range m.intents {
		lengths[i] = uint32(len(intent))
		names = append(names, intent...)
	}
	h := header{
		Intents: uint32(len(m.intents)), Examples: uint32(m.examples), NameBytes: uint32(len(names)),
		Features: uint32(len(m.features)), Postings: uint32(len(m.postings)),
	}
	words := []byte(strings.Join(m.vocabulary.Words(), " "))
	parts := []any{h}
	if m.format != firstFormat {
		parts = append(parts, wordsHeader{Refused: uint32(len(m.refused)), VocabularyBytes: uint32(len(words))})
	}
	data := []byte{m.format}
	for _, part := range append(parts, lengths, names, m.features, m.starts, m.postings, m.refused, words) {
		data, _ = binary.Append(data, binary.LittleEndian, part) // fails only for types without a fixed size
	}
	return data
}

// Decode reads what Encode wrote, in this release or an earlier one.
func Decode(data []byte) (*Model, error) {
	if len(data) == 0 || data[0] < firstFormat || data[0] > FormatVersion {
		return nil, fmt.Errorf("the intent model is not in a format from %d to %d", firstFormat, FormatVersion)
	}
	format := data[0]
	body := bytes.NewReader(data[1:])
	var h header
	err := binary.Read(body, binary.LittleEndian, &h)
	var w wordsHeader
	if err == nil && format != firstFormat {
		err = binary.Read(body, binary.LittleEndian, &w)
	}
	if err != nil || h.bodyBytes()+w.bodyBytes() != int64(body.Len()) {
		return nil, errDamaged
	}
	lengths := make([]uint32, h.Intents)
	names := make([]byte, h.NameBytes)
	words := make([]byte, w.VocabularyBytes)
	m := &Model{
		format:   format,
		refused:  make([]uint32, w.Refused),
		features: make([]uint32, h.Features),
		examples: int(h.Examples),
		starts:   make([]uint32, h.Features+1),
		postings: make([]posting, h.Postings),
	}
	for _, part := range []any{lengths, names, m.features, m.starts, m.postings, m.refused, words} {
		if err := binary.Read(body, binary.LittleEndian, part); err != nil {
			return nil, errDamaged
		}
	}
	for _, length := range lengths {
		if int(length) > len(names) {
			return nil, errDamaged
		}
		m.intents = append(m.intents, string(names[:length]))
		names = names[length:]
	}
	hasUnknownIntent := slices.ContainsFunc(m.postings, func(p posting) bool { return p>>16 >= h.Intents })
	if !slices.IsSorted(m.starts) || m.starts[h.Features] != h.Postings || hasUnknownIntent {
		return nil, errDamaged
	}
	m.directory = newDirectory(m.features)
	m.vocabulary = spelling.NewVocabulary(strings.Fields(string(words)))
	return m, nil
}
