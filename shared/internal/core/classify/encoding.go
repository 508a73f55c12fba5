package classify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// FormatVersion is the first byte of an encoded model. Raise it with any change to the layout, or to a phrase's
// features or score, so that stored models are trained again.
const FormatVersion = 1

var errDamaged = errors.New("the intent model is damaged")

// header follows the format version. After it come the length of each intent's name, the names,
// and the model's arrays, all little-endian.
type header struct {
	Intents, Examples, NameBytes, Features, Postings uint32
}

func (h header) bodyBytes() int64 {
	return 4*int64(h.Intents) + int64(h.NameBytes) + (4+4)*int64(h.Features) + 4 + 4*int64(h.Postings)
}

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
	data := []byte{FormatVersion}
	for _, part := range []any{h, lengths, names, m.features, m.starts, m.postings} {
		data, _ = binary.Append(data, binary.LittleEndian, part) // fails only for types without a fixed size
	}
	return data
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Model, error) {
	if len(data) == 0 || data[0] != FormatVersion {
		return nil, fmt.Errorf("the intent model is not in format %d", FormatVersion)
	}
	body := bytes.NewReader(data[1:])
	var h header
	err := binary.Read(body, binary.LittleEndian, &h)
	if err != nil || h.bodyBytes() != int64(body.Len()) {
		return nil, errDamaged
	}
	lengths := make([]uint32, h.Intents)
	names := make([]byte, h.NameBytes)
	m := &Model{
		features: make([]uint32, h.Features),
		examples: int(h.Examples),
		starts:   make([]uint32, h.Features+1),
		postings: make([]posting, h.Postings),
	}
	for _, part := range []any{lengths, names, m.features, m.starts, m.postings} {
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
	return m, nil
}
