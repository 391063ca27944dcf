package fair

import "math/rand/v2"

// A node makes its lane part of a treap: a search tree that stays shallow by
// also being a heap on random ranks. A plain heap would find the first lane,
// but not the first with a waiter that fits. A nil *lane is the empty tree.
type node[W any] struct {
	left, right *lane[W]
	rank        uint32
	least       int64 // of lightest, over this subtree
}

// with returns the tree with a lane added.
func (t *lane[W]) with(l *lane[W]) *lane[W] {
	l.rank = rand.Uint32()
	return t.insert(l)
}

func (t *lane[W]) insert(l *lane[W]) *lane[W] {
	switch {
	case t == nil || l.rank > t.rank:
		l.left, l.right = t.split(l)
		return l.mend()
	case l.before(t):
		t.left = t.left.insert(l)
	default:
		t.right = t.right.insert(l)
	}
	t.least = min(t.least, l.lightest)
	return t
}

// without returns the tree less a lane, whose order must not have changed.
func (t *lane[W]) without(l *lane[W]) *lane[W] {
	switch {
	case t == l:
		return merge(t.left, t.right)
	case l.before(t):
		t.left = t.left.without(l)
	default:
		t.right = t.right.without(l)
	}
	return t.mend()
}

func (t *lane[W]) split(at *lane[W]) (ahead, behind *lane[W]) {
	switch {
	case t == nil:
		return nil, nil
	case t.before(at):
		t.right, behind = t.right.split(at)
		return t.mend(), behind
	}
	ahead, t.left = t.left.split(at)
	return ahead, t.mend()
}

func merge[W any](ahead, behind *lane[W]) *lane[W] {
	switch {
	case ahead == nil:
		return behind
	case behind == nil:
		return ahead
	case ahead.rank > behind.rank:
		ahead.right = merge(ahead.right, behind)
		return ahead.mend()
	}
	behind.left = merge(ahead, behind.left)
	return behind.mend()
}

func (t *lane[W]) mend() *lane[W] {
	t.least = t.lightest
	if t.left != nil {
		t.least = min(t.least, t.left.least)
	}
	if t.right != nil {
		t.least = min(t.least, t.right.least)
	}
	return t
}

// firstWithin returns the first lane whose lightest is at most units, or nil.
func (t *lane[W]) firstWithin(units int64) *lane[W] {
	for t != nil && t.least <= units {
		switch {
		case t.left != nil && t.left.least <= units:
			t = t.left
		case t.lightest <= units:
			return t
		default:
			t = t.right
		}
	}
	return nil
}
