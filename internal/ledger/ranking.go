package ledger

import "math/rand/v2"

// A ranking orders some of a line's slots by a key, and then by arrival. It finds the
// first that is light enough in O(log n). The zero ranking is empty.
type ranking struct {
	root    *rank
	indexed int // the slots before this one have been considered for it
}

// A rank is a node of a treap: a search tree that stays shallow by also being a heap on
// random heights. A nil *rank is the empty tree.
type rank struct {
	left, right *rank
	key, weight int64
	least       int64 // the lowest weight in this subtree
	slot        int
	height      uint32
}

func (r *ranking) add(key, weight int64, slot int) {
	n := &rank{key: key, weight: weight, least: weight, slot: slot, height: rand.Uint32()}
	ahead, behind := r.root.split(n)
	r.root = ahead.then(n).then(behind)
}

func (t *rank) before(other *rank) bool {
	return t.key < other.key || t.key == other.key && t.slot < other.slot
}

// split parts the tree at a node that is not in it.
func (t *rank) split(at *rank) (ahead, behind *rank) {
	if t == nil {
		return nil, nil
	}
	if t.before(at) {
		t.right, behind = t.right.split(at)
		return t.recount(), behind
	}
	ahead, t.left = t.left.split(at)
	return ahead, t.recount()
}

// then joins the tree to one whose nodes all come later.
func (t *rank) then(later *rank) *rank {
	switch {
	case t == nil:
		return later
	case later == nil:
		return t
	case t.height > later.height:
		t.right = t.right.then(later)
		return t.recount()
	}
	later.left = t.then(later.left)
	return later.recount()
}

func (t *rank) without(n *rank) *rank {
	if t == n {
		return t.left.then(t.right)
	}
	if n.before(t) {
		t.left = t.left.without(n)
	} else {
		t.right = t.right.without(n)
	}
	return t.recount()
}

func (t *rank) recount() *rank {
	t.least = t.weight
	for _, child := range [...]*rank{t.left, t.right} {
		if child != nil {
			t.least = min(t.least, child.least)
		}
	}
	return t
}

// firstWithin returns the first node that weighs at most units, or nil.
func (t *rank) firstWithin(units int64) *rank {
	switch {
	case t == nil || t.least > units:
		return nil
	case t.left != nil && t.left.least <= units:
		return t.left.firstWithin(units)
	case t.weight <= units:
		return t
	}
	return t.right.firstWithin(units)
}
