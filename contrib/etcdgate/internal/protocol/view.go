package protocol

import (
	"slices"
	"strings"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// An Entry is a key below the prefix of one name, as of its last change.
type Entry struct {
	Key      string
	Value    string
	Revision int64
	Deleted  bool // only among the changes that a watch reports
}

// A View is all the keys of one name at one revision of the store.
type View struct {
	revision int64
	records  []record // by key
}

// NewView decodes what a read returned.
func NewView(revision int64, entries []Entry) View {
	v := View{revision: revision, records: make([]record, 0, len(entries))}
	for _, e := range entries {
		v.put(e)
	}
	return v
}

// Revision returns the store's revision, which a watch follows on from.
func (v *View) Revision() int64 { return v.revision }

// Limit returns the limit and the revision of its key, or zeros if there is none.
func (v *View) Limit() (limit, revision int64) {
	r := v.get(LimitKey)
	return r.limit, r.revision
}

// Err returns the error of the first unreadable key.
func (v *View) Err() error {
	for i := range v.records {
		if err := v.records[i].err; err != nil {
			return err
		}
	}
	return nil
}

// apply takes the changes that the view does not have yet. A write's reply can
// be ahead of the watch.
func (v *View) apply(changes []Entry) {
	known := v.revision // one revision can change several keys
	for _, e := range changes {
		if e.Revision > known {
			v.put(e)
			v.revision = e.Revision
		}
	}
}

func (v *View) put(e Entry) {
	switch i, found := v.find(e.Key); {
	case found && e.Deleted:
		v.records = slices.Delete(v.records, i, i+1)
	case found:
		v.records[i] = decode(e)
	case !e.Deleted:
		v.records = slices.Insert(v.records, i, decode(e))
	}
}

// get returns the zero record for an absent key.
func (v *View) get(key string) record {
	if i, found := v.find(key); found {
		return v.records[i]
	}
	return record{}
}

func (v *View) find(key string) (int, bool) {
	return slices.BinarySearchFunc(v.records, key, func(r record, key string) int { return strings.Compare(r.key, key) })
}

// count returns the number of members.
func (v *View) count() int {
	if _, found := v.find(LimitKey); found {
		return len(v.records) - 1
	}
	return len(v.records)
}

// members returns the members by key, with own in place of whatever is stored
// at key, and the index of own.
func (v *View) members(key string, own plan.Member) (all []plan.Member, index int) {
	all = make([]plan.Member, 0, len(v.records)+1)
	for i := range v.records {
		if r := &v.records[i]; r.key != LimitKey && r.key != key {
			all = append(all, r.member)
			if r.key < key {
				index++
			}
		}
	}
	return slices.Insert(all, index, own), index
}
