package bulkhead_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

type recorder struct {
	mu     sync.Mutex
	events []any
}

func record[E any](r *recorder) func(E) {
	return func(event E) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, event)
	}
}

func (r *recorder) option() bulkhead.Option {
	return bulkhead.WithObserver(permitgate.Observer{
		OnAdmit:   record[permitgate.AdmitEvent](r),
		OnRefuse:  record[permitgate.RefuseEvent](r),
		OnRelease: record[permitgate.ReleaseEvent](r),
	})
}

func TestEachCallIsOneEventOverBothStages(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		var first, second recorder
		b := build(t, 2, bulkhead.WithTotal(3), first.option(), bulkhead.WithObserver(permitgate.Observer{}), second.option())
		own, other := hold(t, b, "a", 1), hold(t, b, "b", 2)
		wantRefused(t, b, "c", 1, permitgate.ErrUnavailable)
		waiter := start(b, "a", 2)
		time.Sleep(time.Second)
		own.Release()
		own.Release()
		time.Sleep(2 * time.Second)
		other.Release()
		waiter.returns(t, nil)
		b.Close()
		wantRefused(t, b, "c", 1, permitgate.ErrClosed)

		want := []any{
			permitgate.AdmitEvent{Weight: 1, Key: "a"},
			permitgate.AdmitEvent{Weight: 2, Key: "b"},
			permitgate.RefuseEvent{Weight: 1, Key: "c", Err: permitgate.ErrUnavailable},
			permitgate.ReleaseEvent{Weight: 1, Key: "a", Hold: time.Second},
			permitgate.ReleaseEvent{Weight: 2, Key: "b", Hold: 3 * time.Second},
			permitgate.AdmitEvent{Weight: 2, Key: "a", Wait: 3 * time.Second},
			permitgate.RefuseEvent{Weight: 1, Key: "c", Err: permitgate.ErrClosed},
		}
		for _, r := range []*recorder{&first, &second} {
			if got := sorted(r.events); !slices.Equal(got, sorted(want)) { // a release races the admission that it allows
				t.Errorf("got the events %v, want %v", got, sorted(want))
			}
		}
	})
}

func sorted(events []any) (texts []string) {
	for _, event := range events {
		texts = append(texts, fmt.Sprintf("%T%+v", event, event))
	}
	slices.Sort(texts)
	return texts
}

func TestAPanickingObserverLeaksNothing(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		for _, o := range []permitgate.Observer{
			{OnAdmit: func(permitgate.AdmitEvent) { panic("admit") }},
			{OnRelease: func(permitgate.ReleaseEvent) { panic("release") }},
			{OnRefuse: func(permitgate.RefuseEvent) { panic("refuse") }},
		} {
			var unreleased int
			b := build(t, 1, bulkhead.WithObserver(o), bulkhead.WithObserver(permitgate.Observer{
				OnAdmit:   func(permitgate.AdmitEvent) { unreleased++ },
				OnRelease: func(permitgate.ReleaseEvent) { unreleased-- },
			}))
			wantPanic(t, func() {
				permit, _ := b.TryAcquire("a")
				defer permit.Release()
				_, _ = b.TryAcquire("a")
			})
			wantIdle(t, b)
			if unreleased != 0 {
				t.Errorf("the next observer counts %d permits out", unreleased)
			}
		}
	})
}

func TestAnObserverMayCallTheBulkhead(t *testing.T) {
	var b *bulkhead.Bulkhead
	var active []int64
	b = keyed(t, 1, bulkhead.WithObserver(permitgate.Observer{
		OnAdmit:   func(permitgate.AdmitEvent) { active = append(active, b.Snapshot().Active) },
		OnRelease: func(permitgate.ReleaseEvent) { active = append(active, b.Snapshot().Active) },
	}))
	wantErr(t, b.Do(t.Context(), "a", nothing), nil)
	if !slices.Equal(active, []int64{1, 0}) {
		t.Errorf("the observer saw %v active, want 1 and then 0", active)
	}
}
