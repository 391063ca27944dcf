package etcdgate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// A Member is one process's part of a shared limit. Make one with [Join], and
// end it with [Member.Leave]. It is safe for concurrent use.
type Member struct {
	gate   *permitgate.Gate // its capacity is the share; only the driver sets its limits
	store  store
	asked  int64     // the number in Join
	origin time.Time // of the member's clock

	terms  atomic.Pointer[terms] // written by the driver
	meter  meter
	roster roster

	inbox chan func()   // events for the driver
	done  chan struct{} // closed once the driver has ended
	exit  error         // why the lease was not revoked; read after done

	driver *driver
}

// Join makes this process a member of the limit with that name, which can be any
// text but the empty one.
//
// The limit is stored in etcd, and a changed number here changes it for all members:
// at once if no other member has joined with that number, and otherwise when the last
// member with the previous number has gone. An unchanged number changes nothing, so a
// limit from [Member.SetLimit] stands across restarts. If the limit in force is not
// the one given, Join logs a warning with log/slog.
//
// Join returns once the others can see the member, whose share may still be 0. It
// gives up when ctx ends, or after 10 s if ctx has no deadline. The member outlives
// ctx, and lasts until it leaves or the client is closed.
//
// A bad argument gives an error that matches permitgate.ErrInvalidConfig, and
// stored data that this version cannot read one that matches [ErrUnreadable].
func Join(ctx context.Context, client *clientv3.Client, name string, limit int64, opts ...Option) (*Member, error) {
	switch {
	case client == nil:
		return nil, invalid("the etcd client is nil")
	case client.Ctx().Err() != nil: // it would retry, and log each attempt
		return nil, invalid("the etcd client is closed")
	case name == "":
		return nil, invalid("the name is empty")
	}
	m, err := join(ctx, client.Ctx(), newEtcdStore(client, name), limit, opts)
	if err != nil {
		return nil, fmt.Errorf("etcdgate: joining %q: %w", name, err)
	}
	if inForce := m.terms.Load().limit; inForce != limit {
		slog.Warn("etcdgate: the limit in force is not the one given to Join", "name", name, "limit", inForce, "given", limit)
	}
	return m, nil
}

// join starts a member that stops dead when life ends. It takes over the store.
func join(ctx, life context.Context, s store, limit int64, opts []Option) (*Member, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	m, err := newMember(ctx, life, s, limit, opts)
	if err != nil {
		s.close()
		return nil, err
	}
	go m.driver.run()
	select {
	case <-m.driver.joined:
		err = m.terms.Load().unreadable
	case <-m.done:
		err = m.exit
	case <-ctx.Done():
		err = withFailure(ctx.Err(), m.terms.Load().failure)
	}
	if err != nil {
		m.startLeaving()
		return nil, err
	}
	if onShare := m.driver.onShare; onShare != nil {
		go reportShares(m.driver.shares, onShare)
	}
	return m, nil
}

// newMember returns a member that has read the store, and whose driver does not run yet.
func newMember(ctx, life context.Context, s store, limit int64, opts []Option) (*Member, error) {
	if err := atLeastOne("the limit", limit); err != nil {
		return nil, err
	}
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	m := &Member{store: s, asked: limit, origin: time.Now(), inbox: make(chan func()), done: make(chan struct{})}
	// The driver sets the capacity before any caller comes. The first one matters only
	// to options that size something by it, as shedding does its queue.
	own := []permitgate.Option{permitgate.WithInitialTokens(limit), permitgate.WithRegulator(m.regulator())}
	if m.gate, err = permitgate.New(limit, append(c.gate, own...)...); err != nil {
		return nil, err
	}
	view, err := readable(s.call(ctx, protocol.Call{Kind: protocol.Read}))
	if err != nil {
		return nil, err
	}
	m.driver = newDriver(life, m, c, protocol.New(limit, c.ttl, view))
	return m, nil
}

const giveUpAfter = 10 * time.Second

// bounded makes sure of a deadline, since etcd's client waits for ever for a connection.
func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, has := ctx.Deadline(); has {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, giveUpAfter)
}

func readable(r protocol.Reply) (protocol.View, error) {
	return r.View, cmp.Or(r.Err, r.View.Err())
}

// SetLimit changes the limit for all members, to at least 1. A lower limit revokes
// nothing, and takes effect as holders finish. Waiters that outweigh it leave with
// permitgate.ErrShrunk. The new limit stands until the next SetLimit, or until the
// number in [Join] changes.
//
// When it returns nil this member has the new limit, and the others are about to.
// It gives up as [Join] does. If it fails for want of an answer, the change may
// still take effect.
func (m *Member) SetLimit(ctx context.Context, limit int64) error {
	if err := atLeastOne("the limit", limit); err != nil {
		return err
	}
	if m.gate.Snapshot().Closed {
		return permitgate.ErrClosed
	}
	ctx, cancel := bounded(ctx)
	defer cancel()
	var stamp protocol.Stamp
	m.await(func() { stamp = m.driver.machine.Stamp() })
	// The guard keeps it from overwriting a value that it has not read, and might
	// not have understood.
	view, err := readable(m.store.call(ctx, protocol.Call{Kind: protocol.Read}))
	for err == nil {
		old, guard := view.Limit()
		r := m.store.setLimit(ctx, protocol.Limit{Units: limit, Joined: cmp.Or(old.Joined, m.asked), Set: true}, guard)
		if r.Stored {
			m.await(func() { m.driver.machine.Saw(stamp, r.View) })
			return nil
		}
		view, err = readable(r)
	}
	return fmt.Errorf("etcdgate: setting the limit: %w", err)
}

// Leave fails the waiters and all later callers with permitgate.ErrClosed, hands
// units to the other members as running work finishes, and ends the lease. It
// cancels no work, and can be repeated.
//
// If ctx ends first, Leave returns its error and the leaving goes on, for as long
// as the client is open. An error that matches [ErrCutOff] means that etcd could
// not be told, and the share returns when the lease expires.
func (m *Member) Leave(ctx context.Context) error {
	m.startLeaving()
	select {
	case <-m.done:
	case <-ctx.Done():
	}
	select {
	case <-m.done:
		return m.exit
	default:
		return ctx.Err()
	}
}

func (m *Member) startLeaving() {
	m.gate.Close()
	m.await(m.driver.machine.Leave)
}

// await has the driver take an event, and returns when it has acted on it. The
// driver waits for neither etcd nor user code, so that is soon.
func (m *Member) await(event func()) {
	acted := make(chan struct{})
	select {
	case m.inbox <- func() { event(); m.driver.step(); close(acted) }:
		<-acted
	case <-m.done:
	}
}

func (m *Member) now() time.Duration { return time.Since(m.origin) }
