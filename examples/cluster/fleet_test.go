package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
)

// A busy machine can stall a test for longer than etcdgate promises to take, so by
// default a promise of time only has to be kept in the end. etcdgate's own tests
// hold it to the time, on a virtual clock. The limit is checked strictly either way.
var strict = flag.Bool("strict", false, "hold members to their promises of time; needs a quiet machine")

const (
	ms      = time.Millisecond
	forever = time.Hour
	slack   = time.Minute
)

// ttl is for tests that are about leases. A stall of the machine is both an outage
// and a pause, and this leaves 6 s for one.
var ttl = 24 * time.Second

// common is the etcd of the tests that do nothing to it.
var common *scratch.Etcd

func TestMain(m *testing.M) {
	runAsReplicaIfAsked()
	scratch.RunNodeIfAsked()
	_ = flag.Set("test.parallel", "32") // they mostly wait; the command line overrides it
	if flag.Parse(); *strict {
		ttl = 8 * time.Second
	} else {
		go measureStalls()
	}
	var err error
	if common, err = scratch.Start(1); err != nil {
		log.Fatal(err)
	}
	defer common.Close()
	m.Run()
}

// A fleet is the members of one limit. It fails its test if their work ever holds more.
type fleet struct {
	testing.TB
	etcd  *scratch.Etcd
	admin *clientv3.Client
	name  string
	limit int64

	held, ceiling atomic.Int64
	callers       sync.WaitGroup
}

var fleets atomic.Int64

func newFleet(t testing.TB, etcd *scratch.Etcd, limit int64) *fleet {
	f := &fleet{TB: t, etcd: etcd, name: fmt.Sprint(t.Name(), fleets.Add(1)), limit: limit}
	f.admin = f.dial(etcd.Endpoints()...)
	f.ceiling.Store(limit)
	t.Cleanup(f.callers.Wait)
	return f
}

func parallelFleet(t *testing.T, limit int64) *fleet {
	t.Parallel()
	return newFleet(t, common, limit)
}

func ownEtcd(t *testing.T, nodes int) *scratch.Etcd {
	etcd, err := scratch.Start(nodes)
	check(t, err, nil)
	t.Cleanup(etcd.Close)
	return etcd
}

func check(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// patient returns a context for calls that would otherwise give up during a stall of the machine.
func (f *fleet) patient() context.Context {
	ctx, cancel := context.WithTimeout(f.Context(), slack)
	f.Cleanup(cancel)
	return ctx
}

func (f *fleet) dial(endpoints ...string) *clientv3.Client {
	client, err := scratch.Dial(endpoints...)
	check(f, err, nil)
	f.Cleanup(func() { _ = client.Close() })
	return client
}

// A replica is a member with a client of its own.
type replica struct {
	*etcdgate.Member
	*scratch.Proxy // if it joined through one
	fleet          *fleet
	stopping       time.Duration // how long its work takes to stop once it is cut off

	admitted, cancelled atomic.Int64
}

func (f *fleet) joinAt(endpoints []string, opts ...etcdgate.Option) *replica {
	f.Helper()
	m, err := etcdgate.Join(f.patient(), f.dial(endpoints...), f.name, f.limit, append([]etcdgate.Option{etcdgate.WithTTL(slack)}, opts...)...)
	check(f, err, nil)
	return &replica{Member: m, fleet: f}
}

func (f *fleet) join(opts ...etcdgate.Option) *replica {
	f.Helper()
	return f.joinAt(f.etcd.Endpoints(), opts...)
}

func (f *fleet) joinMany(n int, opts ...etcdgate.Option) (all []*replica) {
	f.Helper()
	for range n {
		all = append(all, f.join(opts...))
	}
	return all
}

func (f *fleet) joinByProxy(opts ...etcdgate.Option) *replica {
	f.Helper()
	proxy, err := scratch.NewProxy(f.etcd.Endpoints()[0])
	check(f, err, nil)
	f.Cleanup(proxy.Close)
	r := f.joinAt([]string{proxy.Addr()}, append([]etcdgate.Option{etcdgate.WithTTL(ttl)}, opts...)...)
	r.Proxy = proxy
	return r
}

// within fails unless the condition comes true in the promised time; see strict.
func (f *fleet) within(promised time.Duration, what string, condition func() bool) {
	f.Helper()
	if !*strict {
		promised += slack
	}
	start := time.Now()
	for ; !condition(); time.Sleep(10 * ms) {
		if time.Since(start) > promised {
			f.Fatalf("not within %v: %s", promised, what)
		}
	}
	f.Logf("%v: %s", time.Since(start).Round(ms), what)
}

func (f *fleet) prefix() string { return "/permitgate/" + url.PathEscape(f.name) + "/" }

func (f *fleet) stored() *clientv3.GetResponse {
	f.Helper()
	resp, err := f.admin.Get(f.Context(), f.prefix(), clientv3.WithPrefix())
	check(f, err, nil)
	return resp
}

// writes returns how often the keys that exist have been written.
func (f *fleet) writes() (n int64) {
	for _, kv := range f.stored().Kvs {
		n += kv.Version
	}
	return n
}

// use returns how much of the limit the replicas hold over the next d.
func (f *fleet) use(d time.Duration, all []*replica) float64 {
	var sum, samples int64
	for start := time.Now(); samples == 0 || time.Since(start) < d; samples++ {
		time.Sleep(10 * ms)
		for _, r := range all {
			sum += r.Snapshot().Active
		}
	}
	return float64(sum) / float64(samples) / float64(f.limit)
}

// work holds the units for that long, unless ctx ends.
func (r *replica) work(ctx context.Context, weight int64, hold time.Duration) error {
	f := r.fleet
	defer f.held.Add(-weight)
	if held, limit := f.held.Add(weight), f.ceiling.Load(); held > limit {
		f.Errorf("%d units are held, over the limit of %d", held, limit)
	}
	r.admitted.Add(1)
	select {
	case <-time.After(hold):
		return nil
	case <-ctx.Done():
		if errors.Is(context.Cause(ctx), etcdgate.ErrCutOff) {
			r.cancelled.Add(1)
			time.Sleep(r.stopping)
		}
		return ctx.Err()
	}
}

// hold waits for units, and keeps them until release is called.
func (r *replica) hold(weight int64) (release func()) {
	r.fleet.Helper()
	ctx, cancel := context.WithCancel(r.fleet.Context())
	giveUp := time.AfterFunc(slack, cancel)
	ctx, permit, err := permitgate.Acquire(ctx, r, permitgate.Request{Weight: weight})
	giveUp.Stop()
	check(r.fleet, err, nil)
	r.fleet.callers.Go(func() {
		defer permit.Release()
		_ = r.work(ctx, weight, forever)
	})
	return cancel
}

// load runs callers in a loop, until stop cancels them.
func (r *replica) load(callers int, weight int64, hold time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(r.fleet.Context())
	for range callers {
		r.fleet.callers.Go(func() {
			for ctx.Err() == nil {
				if r.DoN(ctx, weight, func(ctx context.Context) error { return r.work(ctx, weight, hold) }) != nil {
					time.Sleep(10 * ms)
				}
			}
		})
	}
	return cancel
}

func (r *replica) has(share int64) func() bool {
	return func() bool { return r.Snapshot().Capacity == share }
}
