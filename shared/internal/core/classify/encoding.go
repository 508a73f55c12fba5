package classify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// FormatVersion is the first byte of an encoded model. It changes with the layout, and with anything
// that changes a phrase's features or score, so that stored models are trained again.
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
	h := header{uint32(len(m.intents)), uint32(m.examples), uint32(len(names)), uint32(len(m.features)), uint32(len(m.postings))}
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
	if err := binary.Read(body, binary.LittleEndian, &h); err != nil || h.bodyBytes() != int64(body.Len()) {
		return nil, errDamaged
	}
	lengths, names := make([]uint32, h.Intents), make([]byte, h.NameBytes)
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
		m.intents, names = append(m.intents, string(names[:length])), names[length:]
	}
	strayIntent := func(p posting) bool { return p>>16 >= h.Intents }
	if !slices.IsSorted(m.starts) || m.starts[h.Features] != h.Postings || slices.ContainsFunc(m.postings, strayIntent) {
		return nil, errDamaged
	}
	return m, nil
}
