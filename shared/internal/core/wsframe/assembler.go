package wsframe

import (
	"bytes"
	"encoding/json"
	"slices"
)

const (
	// maxParts is enough for a 1 MiB envelope and what the router adds to it.
	maxParts = 64
	// maxPending is how many unfinished envelopes an Assembler keeps, which bounds it to 92 MiB. Several router
	// instances can send at the same time, so the chunks of different envelopes interleave.
	maxPending = 64
)

// Assembler joins the chunks of one connection, in any order. With too many unfinished envelopes
// it forgets the oldest. The zero value is ready; it is not safe for concurrent use.
type Assembler struct {
	pending []*partialEnvelope
}

type partialEnvelope struct {
	id     string
	pieces [][]byte
}

// Add takes an envelope or chunk frame and returns the envelope's JSON, or nil while parts are missing.
func (a *Assembler) Add(f Frame) (json.RawMessage, error) {
	if f.Type == TypeEnvelope {
		return f.Envelope, nil
	}
	if f.Part < 1 || f.Part > f.Parts || f.Parts > maxParts || len(f.Data) == 0 || len(f.Data) > chunkBytes {
		return nil, invalid("chunk %d of %d with %d bytes is outside the limits of %d parts and %d bytes",
			f.Part, f.Parts, len(f.Data), maxParts, chunkBytes)
	}
	at := slices.IndexFunc(a.pending, func(p *partialEnvelope) bool { return p.id == f.ID })
	if at < 0 {
		if len(a.pending) == maxPending {
			a.pending = slices.Delete(a.pending, 0, 1)
		}
		at = len(a.pending)
		a.pending = append(a.pending, &partialEnvelope{id: f.ID, pieces: make([][]byte, f.Parts)})
	}
	pieces := a.pending[at].pieces
	if len(pieces) != f.Parts {
		return nil, invalid("the chunks of one envelope disagree on the number of parts")
	}
	pieces[f.Part-1] = f.Data
	if slices.ContainsFunc(pieces, func(piece []byte) bool { return piece == nil }) {
		return nil, nil
	}
	a.pending = slices.Delete(a.pending, at, at+1)
	return bytes.Join(pieces, nil), nil
}
