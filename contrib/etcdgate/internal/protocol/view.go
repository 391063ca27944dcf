package protocol

import (
	"cmp"
	"math"
	"slices"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// An Entry is a key of one name, as of its last change.
type Entry struct {
	Key      string
	Value    string
	Revision int64
	Lease    int64 // 0 for none
	Deleted  bool  // only among the changes that a watch reports
}

// A View is all the keys of one name at one revision of the store.
type View struct {
	revision int64
	newest   int64 // the revision of the latest change to these keys that it knows of

	limit   stored[Limit]
	records table[int64, stored[Record]] // by the lease in the key
	shadows table[int64, Entry]          // the same; few are ever needed, so they are not decoded yet
	strays  table[string, error]         // only those of a newer format
}

// stored is one key, decoded. It is zero for an absent key.
type stored[V any] struct {
	text     string
	value    V // zero if err is set
	err      error
	revision int64
	lease    int64 // that the key is attached to
}

// NewView decodes what a read returned.
func NewView(revision int64, entries []Entry) View { return Call{}.View(revision, entries) }

// View decodes what the call read. Each reply has every member's record, and the watch
// has brought most of them already, so it decodes only those that the member did not know.
func (c Call) View(revision int64, entries []Entry) View {
	v := View{revision: revision}
	v.records, v.shadows = slices.Grow(v.records, len(entries)/2), slices.Grow(v.shadows, len(entries)/2)
	for _, e := range entries {
		v.put(e, c.known)
	}
	return v
}

// Limit returns the limit and the revision of its key, or zeros if there is none.
func (v *View) Limit() (limit Limit, revision int64) { return v.limit.value, v.limit.revision }

// Err returns the error of the first unreadable key.
func (v *View) Err() error {
	err := v.limit.err
	for i := range v.records {
		if err == nil {
			err = v.records[i].value.err
		}
	}
	if len(v.strays) > 0 {
		err = cmp.Or(err, v.strays[0].value)
	}
	return err
}

// apply takes the changes that the view does not have yet. A write's reply can
// be ahead of the watch.
func (v *View) apply(changes []Entry) {
	known := v.revision // one revision can change several keys
	for _, e := range changes {
		if e.Revision > known {
			v.put(e, nil)
			v.revision = e.Revision
		}
	}
}

func (v *View) put(e Entry, known table[int64, stored[Record]]) {
	v.newest = max(v.newest, e.Revision)
	if lease, is := leaseIn(e.Key, shadowsPrefix); is {
		v.shadows.set(lease, e, !e.Deleted)
	} else if lease, is := leaseIn(e.Key, membersPrefix); is {
		v.records.set(lease, decoded(e, known.get(lease), decodeRecord), !e.Deleted)
	} else if e.Key == LimitKey {
		v.limit = decoded(e, v.limit, decodeLimit)
	} else {
		err := checkStray(e)
		v.strays.set(e.Key, err, !e.Deleted && err != nil)
	}
}

// decoded reuses the value of s, an earlier state of the key, if the text is the same.
func decoded[V any](e Entry, s stored[V], decode func(Entry) (V, error)) stored[V] {
	if e.Deleted {
		return stored[V]{}
	}
	if s.revision == 0 || s.text != e.Value {
		s.value, s.err = decode(e)
	}
	s.text, s.revision, s.lease = e.Value, e.Revision, e.Lease
	return s
}

// members returns the members in the order of their keys, with own in place of
// whatever is stored for that lease, and the index of own.
func (v *View) members(lease int64, own plan.Member) (all []plan.Member, index int) {
	all = make([]plan.Member, 0, len(v.records)+1)
	for i := range v.records {
		if r := &v.records[i]; r.key != lease {
			all = append(all, r.value.value.Member)
		}
	}
	index, _ = v.records.find(lease)
	return slices.Insert(all, index, own), index
}

// An orphan is a shadow whose member's key has gone. A member that leaves deletes
// both at once, so this one did not leave, and its work may still be running.
type orphan struct {
	Shadow
	lease    int64
	revision int64
}

// orphans takes one that it cannot read to claim everything, and to have no TTL.
func (v *View) orphans() (all []orphan) {
	records := v.records // in the same order as the shadows, so one pass over each will do
	for i := range v.shadows {
		s := &v.shadows[i]
		for len(records) > 0 && records[0].key < s.key {
			records = records[1:]
		}
		if len(records) == 0 || records[0].key != s.key {
			shadow, err := decodeShadow(s.value)
			if err != nil {
				shadow.Share = math.MaxInt64
			}
			all = append(all, orphan{shadow, s.key, s.value.Revision})
		}
	}
	return all
}

// usable returns what the orphans leave of the limit for the members.
func usable(limit int64, orphans []orphan) int64 {
	for _, o := range orphans {
		limit -= min(o.Share, limit)
	}
	return limit
}
