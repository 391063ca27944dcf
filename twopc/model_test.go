package twopc_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/twopc"
)

// model is a budget as a plain list, with no clock.
type model struct {
	capacity int64
	slots    []twopc.Slot
}

func (m *model) index(id string) int {
	return slices.IndexFunc(m.slots, func(s twopc.Slot) bool { return s.ID == id })
}

func (m *model) add(s twopc.Slot) bool {
	if m.index(s.ID) >= 0 {
		return false
	}
	i := 0
	for i < len(m.slots) && (m.slots[i].Age > s.Age || m.slots[i].Age == s.Age && m.slots[i].ID < s.ID) {
		i++
	}
	m.slots = slices.Insert(m.slots, i, s)
	return true
}

func (m *model) admit(id string) error {
	if m.index(id) >= 0 {
		return twopc.ErrDuplicateID
	}
	if n := int64(len(m.slots)); n >= m.capacity {
		return &permitgate.LimitError{Capacity: m.capacity, Outstanding: n}
	}
	m.add(twopc.Slot{ID: id})
	return nil
}

func (m *model) release(id string) bool {
	i := m.index(id)
	if i >= 0 {
		m.slots = slices.Delete(m.slots, i, i+1)
	}
	return i >= 0
}

func (m *model) resize(capacity int64) error {
	if capacity < 1 {
		return &permitgate.LimitError{Capacity: capacity}
	}
	m.capacity = capacity
	return nil
}

func TestABudgetFollowsItsModel(t *testing.T) {
	ids := rapid.SampledFrom([]string{"", "a", "b", "c", "d", "e"})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := model{capacity: rapid.Int64Range(1, 4).Draw(t, "capacity"), slots: []twopc.Slot{}}
			observed := 0
			b, err := twopc.New(m.capacity, twopc.WithObserver(permitgate.Observer{
				OnAdmit:   func(permitgate.AdmitEvent) { observed++ },
				OnRelease: func(permitgate.ReleaseEvent) { observed-- },
			}))
			same := func(got, want any) {
				t.Helper()
				if err, _ := got.(error); errors.Is(err, twopc.ErrDuplicateID) {
					got = twopc.ErrDuplicateID
				}
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("got %v, want %v", got, want)
				}
			}
			same(err, nil)
			t.Repeat(map[string]func(*rapid.T){
				"admit": func(t *rapid.T) {
					id := ids.Draw(t, "id")
					same(b.Admit(id), m.admit(id))
				},
				"adopt": func(t *rapid.T) {
					id, age := ids.Draw(t, "id"), time.Duration(rapid.IntRange(-1, 3).Draw(t, "age"))
					same(b.Adopt(id, age), m.add(twopc.Slot{ID: id, Age: max(age, 0), Adopted: true}))
				},
				"release": func(t *rapid.T) {
					id := ids.Draw(t, "id")
					same(b.Release(id), m.release(id))
				},
				"resize": func(t *rapid.T) {
					capacity := rapid.Int64Range(-1, 6).Draw(t, "capacity")
					same(b.Resize(capacity), m.resize(capacity))
				},
				"tick": func(*rapid.T) {
					time.Sleep(1 * time.Nanosecond)
					for i := range m.slots {
						m.slots[i].Age++
					}
				},
				"": func(*rapid.T) {
					same(b.Snapshot(), twopc.Snapshot{Capacity: m.capacity, Outstanding: int64(len(m.slots))})
					same(b.Slots(), m.slots)
					same(observed, len(m.slots))
				},
			})
		})
	})
}
