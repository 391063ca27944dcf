package call

import (
	"context"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/setting"
)

// A Gate is a gate under test.
type Gate struct {
	Funcs
	// Own is set for this library's gate. It takes the calls that Funcs has no place for.
	Own *permitgate.Gate
}

// Funcs is proptest.Gate, which has the documentation.
type Funcs struct {
	Acquire        func(ctx context.Context, weight int64) (release func(), err error)
	TryAcquire     func(weight int64) (release func(), err error)
	Release        func(units int64) (freed int64)
	Refill         func(units int64) (freed int64)
	Reset          func(reason error) error
	ResetAvailable func(reason error, units int64) error
	Resize         func(capacity int64) error
	Close          func()
	Drain          func(ctx context.Context) error
	Snapshot       func() permitgate.Snapshot
	Stop           func()
	Enter          func(ctx context.Context, r permitgate.Request) (release func(), err error)
	ResizeQueue    func(waiters int) error
	Backlog        func() (units, heaviest int64)
	Screen         func(r permitgate.Request) error
}

// Has reports whether the gate can take calls of that kind.
func (g *Gate) Has(v Verb) bool {
	switch v {
	case Acquire:
		return g.Acquire != nil
	case Try, Churn:
		return g.TryAcquire != nil
	case ReleaseUnits:
		return g.Release != nil
	case Refill:
		return g.Refill != nil
	case Reset:
		return g.Reset != nil
	case ResetAvailable:
		return g.ResetAvailable != nil
	case Resize:
		return g.Resize != nil
	case ResizeQueue:
		return g.ResizeQueue != nil
	case Backlog:
		return g.Backlog != nil
	case Screen:
		return g.Screen != nil
	case Close:
		return g.Close != nil
	case Drain:
		return g.Drain != nil
	case Snapshot:
		return g.Snapshot != nil
	case Shrink, Limits:
		return g.Own != nil
	}
	return true
}

// AcquireAt acquires through Enter if the priority calls for it. A weight of 0
// never does: Acquire refuses it at any priority, where Enter would read it as 1.
func (g *Gate) AcquireAt(ctx context.Context, priority int8, weight int64) (release func(), err error) {
	if priority == 0 || weight == 0 {
		return g.Acquire(ctx, weight)
	}
	return g.Enter(ctx, request(priority, weight))
}

func request(priority int8, weight int64) permitgate.Request {
	return permitgate.Request{Weight: weight, Priority: permitgate.Priority(priority)}
}

func (op Op) request() permitgate.Request {
	return permitgate.Request{Weight: op.N, Priority: permitgate.Priority(op.Priority), Key: op.key()}
}

// New makes this library's gate, with only the options that differ from the
// defaults.
func (c Config) New(opts ...permitgate.Option) (*permitgate.Gate, error) {
	if c.RunsAlone || c.Loan.Interval != 0 { // these are for adaptive and backpressure, and have no option
		hidden := setting.Defaults(c.Capacity)
		hidden.RunsAlone, hidden.Loan = c.RunsAlone, ledger.Loan(c.Loan)
		opts = append([]permitgate.Option{setting.Whole[permitgate.Option](hidden)}, opts...)
	}
	if c.InitialTokens != c.Capacity {
		opts = append(opts, permitgate.WithInitialTokens(c.InitialTokens))
	}
	if c.QueueCapacity != permitgate.Unbounded || c.Shedding {
		opts = append(opts, permitgate.WithQueueCapacity(c.QueueCapacity))
	}
	if c.MaxBypass != permitgate.Unbounded || !c.Gathering {
		opts = append(opts, permitgate.WithMaxBypass(c.MaxBypass))
	}
	if c.MaxWait != 0 {
		opts = append(opts, permitgate.WithMaxWait(c.MaxWait))
	}
	if c.MaxWeight != 0 {
		opts = append(opts, permitgate.WithMaxWeight(c.MaxWeight))
	}
	if c.Shedding {
		opts = append(opts, permitgate.WithShedding())
	}
	if c.FairShare {
		opts = append(opts, permitgate.WithFairShare(shareOf))
	}
	return permitgate.New(c.Capacity, opts...)
}

// Adapt is the adapter for this library's gate.
func Adapt(g *permitgate.Gate) Gate {
	return Gate{Own: g, Funcs: Funcs{
		Acquire: func(ctx context.Context, weight int64) (func(), error) {
			if weight == 1 {
				return releaser(g.Acquire(ctx))
			}
			return releaser(g.AcquireN(ctx, weight))
		},
		Enter: func(ctx context.Context, r permitgate.Request) (func(), error) {
			_, permit, err := permitgate.Acquire(ctx, g, r)
			return releaser(permit, err)
		},
		TryAcquire: func(weight int64) (func(), error) {
			if weight == 1 {
				return releaser(g.TryAcquire())
			}
			return releaser(g.TryAcquireN(weight))
		},
		Reset: func(reason error) error { return g.Reset(permitgate.WithReason(reason)) },
		ResetAvailable: func(reason error, units int64) error {
			return g.Reset(permitgate.WithReason(reason), permitgate.WithAvailable(units))
		},
		Release: g.Release, Refill: g.Refill, Resize: g.Resize, Close: g.Close, Drain: g.Drain, Snapshot: g.Snapshot,
		ResizeQueue: g.ResizeQueue, Backlog: g.Backlog, Screen: g.Screen,
	}}
}

// permit makes an acquire or a try on this library's gate, as its Funcs would.
func (g *Gate) permit(ctx context.Context, op Op) (p *permitgate.Permit, err error) {
	switch {
	case op.Verb == Try:
		return g.Own.TryAcquireN(op.N)
	case op.Priority == 0 && op.Key == 0 || op.N == 0:
		return g.Own.AcquireN(ctx, op.N)
	}
	_, p, err = permitgate.Acquire(ctx, g.Own, op.request())
	return p, err
}

func releaser(p *permitgate.Permit, err error) (func(), error) {
	if p == nil {
		return nil, err
	}
	return p.Release, err
}
