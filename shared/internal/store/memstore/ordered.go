package memstore

import (
	"cmp"
	"iter"

	"github.com/google/btree"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/internal/contract"
)

// ordered maps a group and a sort key to a value, and can walk through a group in sort order.
type ordered[V any] struct{ tree *btree.BTreeG[node[V]] }

type node[V any] struct {
	group, sort string
	value       V
}

func newOrdered[V any]() ordered[V] {
	return ordered[V]{btree.NewG(16, func(a, b node[V]) bool {
		if a.group != b.group {
			return a.group < b.group
		}
		return a.sort < b.sort
	})}
}

func (o ordered[V]) get(group, sort string) (V, bool) {
	found, ok := o.tree.Get(node[V]{group: group, sort: sort})
	return found.value, ok
}

func (o ordered[V]) set(group, sort string, value V) {
	o.tree.ReplaceOrInsert(node[V]{group, sort, value})
}

func (o ordered[V]) delete(group, sort string) { o.tree.Delete(node[V]{group: group, sort: sort}) }

// walk yields a group's sort keys and values between the bounds of a range. It ignores the range's limit.
func (o ordered[V]) walk(group string, within store.Range) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		first := node[V]{group: group, sort: within.Above}
		last := node[V]{group: group, sort: cmp.Or(within.Below, "\xff")} // "\xff" sorts after all UTF-8 text.
		visit := func(n node[V]) bool {
			if n.group != group || n.sort < first.sort || n.sort > last.sort {
				return false
			}
			return !contract.Contains(within, n.sort) || yield(n.sort, n.value)
		}
		if within.Descending {
			o.tree.DescendLessOrEqual(last, visit)
		} else {
			o.tree.AscendGreaterOrEqual(first, visit)
		}
	}
}
