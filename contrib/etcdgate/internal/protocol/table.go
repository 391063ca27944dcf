package protocol

import (
	"cmp"
	"slices"
	"sort"
)

// A table is a map in the order of its keys. The store sends keys in that order, so
// filling one from a read only appends.
type table[K cmp.Ordered, V any] []row[K, V]

type row[K cmp.Ordered, V any] struct {
	key   K
	value V
}

// find returns where the key is, or where it would go.
func (t table[K, V]) find(key K) (int, bool) {
	if len(t) == 0 || t[len(t)-1].key < key {
		return len(t), false
	}
	i := sort.Search(len(t), func(i int) bool { return t[i].key >= key })
	return i, t[i].key == key
}

// get returns the zero value for an absent key.
func (t table[K, V]) get(key K) (value V) {
	if i, found := t.find(key); found {
		return t[i].value
	}
	return value
}

// set stores the value if the key is to be present, and otherwise removes the key.
func (t *table[K, V]) set(key K, value V, present bool) {
	switch i, found := t.find(key); {
	case found && present:
		(*t)[i].value = value
	case found:
		*t = slices.Delete(*t, i, i+1)
	case present:
		*t = slices.Insert(*t, i, row[K, V]{key, value})
	}
}
