package etcdgate

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// replanAfter keeps a burst of other members' writes from costing a plan each.
const replanAfter = 5 * time.Millisecond

// A driver is the goroutine that runs a member's machine: it carries events in,
// and applies the decisions to the gate and the store. It never waits for the
// store or for user code, or it could miss the lease's deadline.
type driver struct {
	config
	member  *Member
	machine *protocol.Machine

	ctx   context.Context // of all calls to the store
	stop  context.CancelFunc
	calls sync.WaitGroup

	stopWatch context.CancelFunc

	limits  permitgate.Limits // as last given to the gate; Capacity is the share
	stepped time.Duration

	joined    chan struct{} // closed on first joining
	hasJoined bool
	shares    chan int64 // holds the latest share that was not reported yet
}

func newDriver(life context.Context, m *Member, c config, machine *protocol.Machine) *driver {
	d := &driver{config: c, member: m, machine: machine, limits: permitgate.Limits{Capacity: -1}, joined: make(chan struct{}), shares: make(chan int64, 1)}
	d.ctx, d.stop = context.WithCancel(life)
	d.stopWatch = func() {}
	m.terms.Store(new(terms))
	m.meter.eldest.Store(math.MaxInt64)
	d.apply(machine.Decide(0))
	return d
}

func (d *driver) run() {
	err := d.loop()
	d.member.gate.Close()
	d.apply(protocol.Status{Limit: d.member.terms.Load().limit})
	close(d.shares)
	d.stop()
	d.calls.Wait()
	d.member.store.close()
	d.member.exit = err
	close(d.member.done)
}

func (d *driver) loop() error {
	ticker := time.NewTicker(protocol.Tick)
	defer ticker.Stop()
	for d.step(); ; {
		select {
		case <-ticker.C:
			d.machine.Loaded(d.member.now(), d.member.meter.load(d.member.gate))
			d.step()
		case event := <-d.member.inbox:
			event()
		case <-d.ctx.Done():
			return fmt.Errorf("%w: its client was closed", ErrCutOff)
		}
		switch left, revoked := d.machine.Left(); {
		case left && revoked:
			return nil
		case left:
			return withFailure(ErrCutOff, d.member.terms.Load().failure)
		}
	}
}

// step counts what is held only after the resize. Any sooner, and it could give up
// the units of an admission that came in between.
func (d *driver) step() {
	now := d.member.now()
	d.stepped = now
	d.apply(d.machine.Decide(now))
	for _, c := range d.machine.Calls(now, d.member.gate.Active()) {
		if c.Kind == protocol.Watch {
			d.watch(c.Guard)
		} else {
			d.send(c)
		}
	}
}

// apply publishes the terms before it sets the gate's limits, so that a caller whom a
// growing gate admits finds the tenure that it was admitted in. Only a refusal is lifted
// first, so that whoever sees the member in good health is not then refused for its error.
func (d *driver) apply(s protocol.Status) {
	m := d.member
	if d.limits.Refusal != nil && refusalOf(s) == nil {
		d.limits.Refusal = nil
		_ = m.gate.SetLimits(d.limits)
	}
	old := m.terms.Load()
	t := d.termsOf(s, old)
	if t != *old {
		m.terms.Store(&t)
	}
	// A caller within the whole limit waits for a bigger share, whatever it is now.
	before := d.limits
	d.limits = permitgate.Limits{Capacity: d.shareOf(s), MaxWeight: s.Limit, Refusal: refusalOf(s), Strict: s.Hurry}
	if d.limits != before {
		_ = m.gate.SetLimits(d.limits) // fails only on a closed gate, which admits nobody
	}
	if d.limits.Capacity != before.Capacity {
		select {
		case <-d.shares:
		default:
		}
		d.shares <- d.limits.Capacity
	}
	if t.tenure != old.tenure {
		m.roster.enforce(&t)
	}
	if s.Joined && !d.hasJoined {
		d.hasJoined = true
		close(d.joined)
	}
}

func (d *driver) termsOf(s protocol.Status, old *terms) terms {
	t := terms{
		tenure: old.tenure, limit: s.Limit, members: s.Members,
		joined: s.Joined, unreadable: s.Unreadable, stall: s.Stall, failure: s.Failure,
	}
	if s.Joined {
		t.deadline = s.Deadline
	} else if d.fallback > 0 {
		t.deadline = math.MaxInt64
	}
	if s.Joined != old.joined && d.fallback == 0 {
		t.tenure++
	}
	// The gate is shut between two tenures, so it is overdrawn as the next begins if any
	// units are still out.
	t.inherited = (old.inherited || t.tenure != old.tenure) && d.member.gate.Available() < 0
	return t
}

func (d *driver) shareOf(s protocol.Status) int64 {
	switch {
	case s.Unreadable != nil || d.member.gate.Snapshot().Closed:
		return 0
	case s.Joined:
		return s.Share
	default:
		return min(d.fallback, s.Limit)
	}
}

// send makes a call in the background, and gives the machine its reply.
func (d *driver) send(c protocol.Call) {
	d.calls.Go(func() {
		ctx, cancel := context.WithTimeout(d.ctx, c.Timeout)
		defer cancel()
		r := d.member.store.call(ctx, c)
		d.post(func() {
			d.machine.Replied(d.member.now(), c, r)
			d.step()
		})
	})
}

// watch replaces the watch. News from the old one may already be on its way to the
// inbox, and may be from before a restore, so each event checks that its watch is current.
func (d *driver) watch(after int64) {
	d.stopWatch()
	ctx, cancel := context.WithCancel(d.ctx)
	d.stopWatch = cancel
	tell := func(news func()) {
		d.post(func() {
			if ctx.Err() != nil {
				return
			}
			if news(); d.member.now() >= d.stepped+replanAfter {
				d.step()
			}
		})
	}
	d.calls.Go(func() {
		d.member.store.watch(ctx, after, func(changes []protocol.Entry) {
			tell(func() { d.machine.Changed(changes) })
		})
		tell(d.machine.WatchEnded)
	})
}

func (d *driver) post(event func()) {
	select {
	case d.member.inbox <- event:
	case <-d.ctx.Done():
	}
}
