package match

import (
	"iter"
	"math/bits"
)

// rankSet is a set of ranks, one bit each.
type rankSet []uint64

func newRankSet(rules int) rankSet { return make(rankSet, (rules+63)/64) }

func (s rankSet) add(rank int) { s[rank/64] |= 1 << (rank % 64) }

func (s rankSet) addList(list rankList) {
	for _, word := range list {
		s[word.at] |= word.bits
	}
}

func (s rankSet) removeList(list rankList) {
	for _, word := range list {
		s[word.at] &^= word.bits
	}
}

func (s rankSet) removeSet(other rankSet) {
	for at, word := range other {
		s[at] &^= word
	}
}

func (s rankSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// rankList is a rankSet without its empty words. It is small for a few ranks, and quick to add for thousands.
type rankList []rankWord

type rankWord struct {
	at   int
	bits uint64
}

// with appends a rank. Ranks in rising order share words.
func (l rankList) with(rank int) rankList {
	if len(l) == 0 || l[len(l)-1].at != rank/64 {
		l = append(l, rankWord{at: rank / 64})
	}
	l[len(l)-1].bits |= 1 << (rank % 64)
	return l
}
