package ledger

// A tree finds the first or the last slot of a line that is light enough, in
// amortised O(log n).
//
// Its root is at 1, and its leaves are the second half. A leaf is a waiter's
// weight, or vacant. Any other node is a lower bound on the indexed leaves below
// it. Only a search updates those, so joining and leaving take constant time, and
// a gate whose weights are equal never pays for them.
type tree struct {
	nodes   []uint64
	indexed int // the leaves before this one are accounted for in the other nodes
}

// reset makes that many leaves, a power of two, all vacant.
func (t *tree) reset(leaves int) {
	if len(t.nodes) != 2*leaves {
		t.nodes = make([]uint64, 2*leaves)
	}
	for node := range t.nodes {
		t.nodes[node] = vacant
	}
	t.indexed = 0
}

func (t *tree) firstLeaf() int { return len(t.nodes) / 2 }

func (t *tree) leaf(i int) *uint64 { return &t.nodes[t.firstLeaf()+i] }

// least is a lower bound on the leaves that the last find covered. It is above
// that find's units if nothing was found.
func (t *tree) least() uint64 { return t.nodes[1] }

// find searches the leaves that have been used for one of at most units.
func (t *tree) find(units uint64, used int, last bool) (i int, found bool) {
	for ; t.indexed < used; t.indexed++ {
		weight := *t.leaf(t.indexed)
		for node := (t.firstLeaf() + t.indexed) / 2; node > 0 && t.nodes[node] > weight; node /= 2 {
			t.nodes[node] = weight
		}
	}
	return t.search(1, units, last)
}

// search also mends the bounds that misled it.
func (t *tree) search(node int, units uint64, last bool) (i int, found bool) {
	if t.nodes[node] > units {
		return 0, false
	}
	if node >= t.firstLeaf() {
		return node - t.firstLeaf(), true
	}
	near, far := 2*node, 2*node+1
	if last {
		near, far = far, near
	}
	if i, found = t.search(near, units, last); !found {
		i, found = t.search(far, units, last)
	}
	t.nodes[node] = min(t.nodes[near], t.nodes[far])
	return i, found
}
