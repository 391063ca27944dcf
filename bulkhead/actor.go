package bulkhead

import (
	"context"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/sched"
)

const inboxSize = 128

// A message is whatever a caller cannot do alone. All go through one channel, as
// a release relies on coming before its caller's next message.
type message struct {
	kind      kind
	call      *call      // of all but a release
	partition *partition // of an acquire or a release
	weight    int64      // of a release
	change    func(*actor) error
}

type kind uint8

const (
	acquire kind = iota
	release
	abort
	drain
	change
)

// An actor owns all of a bulkhead's queues. Its goroutine runs only while
// somebody waits or drains, or a message is on its way, and runs no user code.
type actor struct {
	bulkhead *Bulkhead
	inbox    chan message
	// promised counts the messages announced, less those that the actor has
	// written off. Its goroutine runs while that is positive.
	promised   atomic.Int64
	spareCalls sync.Pool
	_          [cacheLine]byte

	// The rest is the goroutine's.
	books
	drains     []*call
	desks      int   // partitions that it has
	releases   int64 // handled, and not yet published
	totalOpen  bool
	spareDesks sync.Pool
	alarm      clock.Alarm
}

func newActor(b *Bulkhead, l limits) *actor {
	return &actor{
		bulkhead: b, inbox: make(chan message, inboxSize), books: newBooks(b.config, l),
		totalOpen: b.total != nil,
	}
}

// post announces a message before it sends it. In the other order the actor
// could see nothing promised, and exit with the message in the channel.
func (a *actor) post(m message) {
	sched.Step("promise")
	if a.promised.Add(1) == 1 {
		go a.run()
	}
	sched.Step("post")
	a.inbox <- m
}

// run works in turns, each of which takes effect as it is published.
func (a *actor) run() {
	// Or profiles would charge the bulkhead's work to whoever started it.
	pprof.SetGoroutineLabels(context.Background())

	for handled := int64(0); ; {
		handled += a.handleMessages()
		a.expire() // after the messages, so that a grant beats the max wait
		a.publish()
		a.reply()
		a.alarm.Set(a.nextDue())
		if a.waiters > 0 || len(a.drains) > 0 {
			continue
		}

		sched.Step("retire")
		if a.promised.Add(-handled) == 0 {
			return // the next goroutine may have started already
		}
		handled = 0
	}
}

// handleMessages waits for a message or the alarm, and handles what has come.
func (a *actor) handleMessages() (handled int64) {
	m, ok := a.receive()
	if a.totalOpen {
		a.total.Load(a.bulkhead.total.seal())
	}
	a.advance()
	if !ok {
		return 0
	}
	a.handle(m)
	sched.Step("take messages")
	// Under a drain each message is a turn, or an idle instant could go unseen.
	for handled = 1; handled < inboxSize && len(a.inbox) > 0 && len(a.drains) == 0; handled++ {
		a.handle(<-a.inbox)
	}
	return handled
}

func (a *actor) receive() (m message, ok bool) {
	sched.Step("await work")
	if len(a.inbox) > 0 || a.alarm.Rings() == nil {
		return <-a.inbox, true
	}
	select {
	case m = <-a.inbox:
		return m, true
	case <-a.alarm.Rings():
		a.alarm.Rang()
		return m, false
	}
}

func (a *actor) handle(m message) {
	switch m.kind {
	case acquire:
		d := a.deskOf(m.partition)
		d.messages++
		a.arrive(m.call, d)
	case release:
		d := a.deskOf(m.partition)
		d.messages++
		a.releases++
		a.release(d, m.weight)
	case abort:
		if i := slices.Index(a.drains, m.call); i >= 0 {
			a.drains = slices.Delete(a.drains, i, i+1)
			a.decide(m.call, context.Canceled)
		} else if m.call.desk != nil {
			a.leave(m.call, context.Canceled)
		}
	case drain:
		a.drains = append(a.drains, m.call)
		a.pause(func(p *partition) {
			if p.held > 0 && p.desk == nil {
				a.touch(a.takeOver(p))
			}
		})
	case change:
		a.decide(m.call, m.change(a))
	}
}

func (a *actor) deskOf(p *partition) *desk {
	if p.desk == nil { // only the actor writes it
		p.mu.Lock()
		a.takeOver(p)
		p.mu.Unlock()
	}
	a.touch(p.desk)
	return p.desk
}

// takeOver needs the partition's lock.
func (a *actor) takeOver(p *partition) *desk {
	d, ok := a.spareDesks.Get().(*desk)
	if !ok {
		d = a.newDesk()
	}
	a.open(d, p)
	d.published, p.desk = d.Tally(), d
	a.desks++
	return d
}
