package etcdgate

import (
	"context"
	"math/rand/v2"
	"testing"
)

// alone returns the only member of a limit, in real time. Admission never touches
// the store, so a simulated one does as well as etcd.
func alone(tb testing.TB) *Member {
	l := &link{store: newSimStore(), life: tb.Context(), random: rand.New(rand.NewPCG(1, 1))}
	m, err := join(tb.Context(), tb.Context(), l, 100, nil)
	wantError(tb, err, nil)
	return m
}

func nothing(context.Context) error { return nil }

func TestAnUncontendedDoAllocatesOnce(t *testing.T) {
	m, ctx := alone(t), t.Context()
	if n := testing.AllocsPerRun(1000, func() { wantError(t, m.Do(ctx, nothing), nil) }); n > 1 {
		t.Errorf("%v allocations", n)
	}
}

func TestADoWhoseWorkAsksForDoneAllocatesFourTimes(t *testing.T) {
	m, ctx := alone(t), t.Context()
	work := func(ctx context.Context) error { ctx.Done(); return nil }
	if n := testing.AllocsPerRun(1000, func() { wantError(t, m.Do(ctx, work), nil) }); n > 4 {
		t.Errorf("%v allocations", n)
	}
}

var escaped context.Context

func BenchmarkDo(b *testing.B) {
	m := alone(b)
	withCancel := func(ctx context.Context, fn func(context.Context) error) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return fn(ctx)
	}
	for _, work := range []struct {
		name string
		fn   func(context.Context) error
	}{
		{"nothing", func(ctx context.Context) error { escaped = ctx; return nil }},
		{"Err", func(ctx context.Context) error { return ctx.Err() }},
		{"Done", func(ctx context.Context) error { ctx.Done(); return nil }},
	} {
		for _, side := range []struct {
			name string
			do   func(context.Context, func(context.Context) error) error
		}{{"WithCancel", withCancel}, {"member", m.Do}} {
			b.Run("work="+work.name+"/by="+side.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := side.do(context.Background(), work.fn); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
