package bulkhead

import (
	"cmp"
	"slices"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
)

type waiter = ledger.Waiter[*call]

// books take calls through the two stages. The ledgers have all the rules of
// each stage. Like them, the books have no goroutine, lock or timer, and after
// each of their steps no waiter could be granted.
type books struct {
	config     *config
	limits     limits
	total      *ledger.Ledger[*call] // nil without WithTotal
	shares     *shares               // nil without WithFairShare
	maxWaits   deadlines             // of calls
	gatherings deadlines             // of desks
	arrivals   uint64
	waiters    int // acquires that are undecided

	// These are empty between steps.
	moving   []*call // have their partition's units, and have yet to ask the total
	unserved []*desk // have had units back from calls that failed at the total

	// The actor empties these.
	touched []*desk
	decided []*call
}

// A desk is a partition while the actor has it: from the first message about it
// until nobody of its key waits in either stage, and no drain waits for it.
type desk struct {
	ledger.Ledger[*call]
	partition *partition
	admitted  int64 // the units of Held that are past the total
	share     int64
	claim     fair.Key[call]
	gathering deadline // when its ledger is next due

	published ledger.Tally // under the partition's lock
	messages  int32        // handled, and not yet published
	touched   bool
}

func (d *desk) hasWaiters() bool { return d.Pending() > 0 || d.Held > d.admitted }

func newBooks(c *config, l limits) books {
	b := books{config: c, limits: l}
	var chooser ledger.Chooser[*call]
	if c.fairShare {
		b.shares = new(shares)
		chooser = b.shares
	}
	if c.hasTotal() {
		b.total = new(ledger.New(c.total, chooser, clock.Now))
	}
	return b
}

func (b *books) newDesk() *desk {
	d := &desk{Ledger: ledger.New[*call](b.config.Rules, nil, clock.Now)}
	d.gathering.desk = d
	return d
}

// open starts a desk on a partition for which nobody waits.
func (b *books) open(d *desk, p *partition) {
	d.partition, d.admitted, d.share = p, p.held, p.terms.share
	d.Load(p.books(&b.limits))
	b.shares.update(d)
}

func (b *books) touch(d *desk) {
	if !d.touched {
		d.touched, b.touched = true, append(b.touched, d)
	}
}

// arrive admits, refuses or queues a newcomer.
func (b *books) arrive(c *call, d *desk) {
	var total *ledger.Tally
	if b.total != nil {
		total = new(b.total.Tally())
	}
	key := d.Tally()
	err := c.asked.judge(&key, total)
	if err == nil && b.waiters >= b.placesFor(c, d) {
		err = c.asked.judgeWithNoPlace(&key, total)
	}
	if err != nil {
		b.decide(c, err)
		return
	}
	b.arrivals++
	b.waiters++
	c.desk, c.arrival = d, b.arrivals
	d.Acquire(&c.Waiter, c.asked.mayWait)
	b.collect(d)
	b.settle()
	if c.desk != nil {
		b.limitWait(c, b.config.MaxWait)
	}
}

// placesFor returns how many may wait, over all keys, if c is to join them. Some places
// are kept back, or a few noisy keys could get every quiet one refused.
func (b *books) placesFor(c *call, d *desk) int {
	places := b.config.maxWaiters
	if d.hasWaiters() && c.Priority <= 0 {
		places -= places / 5
	}
	return places
}

// judgeWithNoPlace refuses a newcomer that judge has not, if it would add to the
// waiters: it would wait, and put nobody out.
func (r request) judgeWithNoPlace(key, total *ledger.Tally) error {
	stage, full := key, atKey(permitgate.ErrQueueFull)
	admitted, _ := key.Judge(r.weight, r.priority, r.mayWait)
	if admitted && total != nil {
		stage, full = total, permitgate.ErrQueueFull
		admitted, _ = total.Judge(r.weight, r.priority, r.mayWait)
	}
	if admitted || stage.Pending >= stage.QueueCapacity {
		return nil
	}
	return full
}

// release returns units to both stages. Those whom the partition then lets through
// join the total's queue before that is served. Otherwise a key at its own limit
// would lose each unit that it releases, whatever its priority or share.
func (b *books) release(d *desk, units int64) {
	d.admitted -= units
	d.Release(units)
	b.collect(d)
	if b.total == nil {
		return
	}
	b.shares.update(d)
	b.total.TakeBack(units)
	b.queueMoving()
	b.total.Serve()
	b.settle()
}

// queueMoving puts the moving calls in the total's queue, as far as it has places,
// and serves nobody. The rest will come to it as newcomers.
func (b *books) queueMoving() {
	b.sortMoving()
	places := min(len(b.moving), b.total.QueueCapacity-b.total.Pending())
	for _, c := range b.moving[:places] {
		b.reach(c)
		b.total.Enqueue(&c.Waiter)
	}
	b.moving = slices.Delete(b.moving, 0, places)
}

// leave ends a wait with err.
func (b *books) leave(c *call, err error) {
	if d := c.desk; c.atTotal {
		b.total.Leave(&c.Waiter, err)
	} else {
		d.Leave(&c.Waiter, err)
		b.collect(d)
	}
	b.settle()
}

// failAll ends every wait with err, and grants nothing on the way.
func (b *books) failAll(desks []*desk, err error) {
	for _, d := range desks {
		d.Reset(err, -1)
		for _, w := range d.Decided {
			b.decide(w.Call, err) // no fault of the key's
		}
		d.Decided = emptied(d.Decided)
		b.collect(d)
	}
	if b.total != nil {
		b.total.Reset(err, -1)
	}
	b.settle()
}

// resize applies the limits, and the terms of the desks' partitions.
func (b *books) resize(desks []*desk) {
	if b.total != nil {
		if b.limits.total == 0 {
			b.failAll(desks, permitgate.ErrUnavailable)
		}
		for _, d := range desks {
			d.share = d.partition.terms.share
			b.shares.update(d)
		}
		b.total.Resize(b.limits.total)
		b.collectTotal()
	}
	for _, d := range desks {
		d.SetLimits(d.partition.books(&b.limits).Limits)
		b.collect(d)
	}
	b.settle()
}

// settle moves calls on until none can. One that fails at the total frees units
// of its partition, which may send the next.
func (b *books) settle() {
	for b.total != nil {
		b.collectTotal()
		for _, d := range b.unserved {
			d.Serve()
			b.collect(d)
		}
		b.unserved = emptied(b.unserved)
		if len(b.moving) == 0 {
			return
		}
		b.sortMoving()
		for _, c := range b.moving {
			b.reach(c)
			b.total.Acquire(&c.Waiter, c.asked.mayWait)
		}
		b.moving = emptied(b.moving)
	}
}

// sortMoving keeps the order of the desks, which is a map's, out of the total's queue.
func (b *books) sortMoving() {
	if len(b.moving) > 1 {
		slices.SortFunc(b.moving, func(x, y *call) int { return cmp.Compare(x.arrival, y.arrival) })
	}
}

func (b *books) reach(c *call) {
	c.atTotal = true
	b.limitWait(c, b.config.totalMaxWait)
}

// collect takes up what a partition has decided.
func (b *books) collect(d *desk) {
	b.touch(d)
	b.gatherings.set(&d.gathering, d.Due())
	for _, w := range d.Decided {
		switch c := w.Call; {
		case w.Err != nil:
			b.decide(c, atKey(w.Err))
		case b.total != nil:
			b.moving = append(b.moving, c)
		default:
			d.admitted += c.Weight
			b.decide(c, nil)
		}
	}
	d.Decided = emptied(d.Decided)
}

// collectTotal takes up what the total has decided.
func (b *books) collectTotal() {
	for _, w := range b.total.Decided {
		d := w.Call.desk
		b.touch(d)
		if w.Err != nil {
			d.TakeBack(w.Weight)
			b.unserved = append(b.unserved, d)
		} else if b.shares == nil { // or they have counted it already
			d.admitted += w.Weight
		}
		b.decide(w.Call, w.Err)
	}
	b.total.Decided = emptied(b.total.Decided)
}

func (b *books) decide(c *call, err error) {
	if c.desk != nil {
		b.waiters--
		b.maxWaits.set(&c.maxWait, clock.Never)
	}
	c.Err, c.desk, b.decided = err, nil, append(b.decided, c)
}
