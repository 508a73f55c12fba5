package classify

import (
	"math/bits"
	"slices"
)

// directory finds a feature in a sorted list. Features are hashes, so their first bits leave only one or two places
// to look at. A sentence has hundreds of features, and a search of the whole list for each took a third of its time.
type directory struct {
	features []uint32
	// The features whose first bits are b lie between starts[b] and starts[b+1].
	starts []uint32
	shift  int
}

func newDirectory(features []uint32) directory {
	firstBits := bits.Len(uint(len(features)))
	d := directory{features: features, starts: make([]uint32, 1<<firstBits+1), shift: 32 - firstBits}
	for _, feature := range features {
		d.starts[feature>>d.shift+1]++
	}
	for b := 1; b < len(d.starts); b++ {
		d.starts[b] += d.starts[b-1]
	}
	return d
}

func (d *directory) find(feature uint32) (place int, found bool) {
	b := feature >> d.shift
	from, to := int(d.starts[b]), int(d.starts[b+1])
	offset := slices.Index(d.features[from:to], feature)
	return from + offset, offset >= 0
}
