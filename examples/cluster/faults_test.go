package main

import (
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
	"github.com/permitgate/permitgate/httpgate"
)

var outages = map[string]scratch.Fault{
	"cut":          {Cut: true},
	"black hole":   {DropRequests: true, DropReplies: true},
	"lost replies": {DropReplies: true},
}

func TestACutOffMemberCancelsItsWorkBeforeItsLeaseExpiresAndRejoins(t *testing.T) {
	t.Parallel()
	for name, fault := range outages {
		t.Run(name, func(t *testing.T) {
			f := parallelFleet(t, 4)
			a := f.joinByProxy()
			a.hold(3)
			handler := httpgate.Limit(a)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _ = a.work(r.Context(), 1, forever) }))
			f.callers.Go(func() {
				handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
			})
			f.within(time.Second, "both holders", func() bool { return a.admitted.Load() == 2 })
			a.load(1, 1, 100*ms)
			// It would take the units the moment that the lease expires, and the fleet would notice.
			b := f.join()
			b.load(4, 1, 200*ms)

			a.Set(fault)
			f.within(ttl*3/4+100*ms, "the cancellation", func() bool { return a.cancelled.Load() == 2 })
			check(t, a.Snapshot().Err, etcdgate.ErrCutOff)
			f.within(ttl+time.Second, "the other's taking over", b.has(4))
			if a.admitted.Load() > 2 {
				t.Fatal("it admitted a caller while it was cut off")
			}
			a.Set(scratch.Fault{})
			f.within(ttl/2, "rejoining", func() bool { return a.admitted.Load() > 2 })
		})
	}
}

func TestAFallbackShareKeepsACutOffMemberWorking(t *testing.T) {
	f := parallelFleet(t, 6)
	f.ceiling.Store(math.MaxInt64)
	a := f.joinByProxy(etcdgate.WithFallbackShare(2))
	a.hold(1)
	b := f.join()
	a.Set(scratch.Fault{Cut: true})
	f.within(ttl+time.Second, "the other's taking over", b.has(6))
	a.hold(1)
	if got := a.Snapshot(); got.Capacity != 2 || got.Active != 2 || !errors.Is(got.Err, etcdgate.ErrCutOff) {
		t.Fatalf("the member is at %+v", got)
	}
	a.Set(scratch.Fault{})
	f.within(ttl/2, "one limit again", func() bool { return a.has(3)() && b.has(3)() })
}

func TestAnOutageOfAThirdOfTheTTLCostsNothing(t *testing.T) {
	t.Parallel()
	ttl := ttl
	if *strict {
		ttl = 3 * time.Second // too short for gRPC to redial by itself
	}
	faults := map[string]scratch.Fault{"delay": {Delay: ttl / 6}}
	maps.Copy(faults, outages)
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			f := parallelFleet(t, 4)
			r := f.joinByProxy(etcdgate.WithTTL(ttl))
			r.hold(1)
			time.Sleep(ttl / 7) // just before a renewal
			o := f.beginOutage(ttl)
			r.Set(fault)
			o.length = ttl / 3
			time.AfterFunc(o.length, func() { r.Set(scratch.Fault{}) })
			o.wantNoCost(r)
		})
	}
}

// wantSharesToMove shows that writes and watches work.
func wantSharesToMove(f *fleet, all []*replica) {
	f.Helper()
	for _, r := range all {
		stop := r.load(int(f.limit), 1, 200*ms)
		f.within(10*time.Second, "all that the others do not hold", func() bool { return r.Snapshot().Active >= f.limit-int64(len(all)-1) })
		stop()
	}
}

func TestCompactionIsSurvived(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 6)
	a := f.joinByProxy(etcdgate.WithTTL(5 * slack)) // so that no routine read covers for the watch
	f.within(time.Second, "the watch", func() bool { return a.Snapshot().Members == 1 })
	a.Set(scratch.Fault{Cut: true})
	b := f.join()
	check(t, b.SetLimit(f.patient(), 8), nil)
	_, err := f.admin.Compact(t.Context(), f.stored().Header.Revision, clientv3.WithCompactPhysical())
	check(t, err, nil)
	a.Set(scratch.Fault{})
	f.within(3*time.Second, "half of the new limit", b.has(4))
}

func TestARestartOfEtcdIsSurvived(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 6)
	all := holders(f, 2)
	o := f.beginOutage(restartTTL)
	f.etcd.Nodes[0].Stop()
	time.Sleep(time.Second)
	check(t, f.etcd.Nodes[0].Start(), nil)
	o.end()
	wantSharesToMove(f, all)
	o.wantNoCost(all...)
}

func TestAChangeOfLeaderIsSurvived(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 3), 6)
	all := holders(f, 3)
	var leader int
	f.within(5*time.Second, "a leader", func() bool {
		leader = slices.IndexFunc(f.etcd.Nodes, (*scratch.Node).Leads)
		return leader >= 0
	})
	o := f.beginOutage(restartTTL)
	f.etcd.Nodes[leader].Stop()
	o.end()
	wantSharesToMove(f, all)
	o.wantNoCost(all...)
}

// restartTTL outlasts a restart of etcd, or an election.
const restartTTL = 24 * time.Second

// holders returns members that each hold a unit.
func holders(f *fleet, n int) []*replica {
	all := f.joinMany(n, etcdgate.WithTTL(restartTTL))
	for _, r := range all {
		r.hold(1)
	}
	return all
}

func TestARevokedLeaseCancelsTheWorkAndTheMemberRejoins(t *testing.T) {
	f := parallelFleet(t, 4)
	r := f.join()
	r.hold(1)
	_, err := f.admin.Revoke(t.Context(), clientv3.LeaseID(f.stored().Kvs[1].Lease))
	check(t, err, nil)
	f.within(time.Second, "the cancellation", func() bool { return r.cancelled.Load() == 1 })
	f.within(2*time.Second, "rejoining", r.has(4))
}

func TestJoinGivesUpWhenEtcdDoesNotAnswer(t *testing.T) {
	f := parallelFleet(t, 4)
	proxy, err := scratch.NewProxy("")
	check(t, err, nil)
	defer proxy.Close()
	_, err = etcdgate.Join(t.Context(), f.dial(proxy.Addr()), f.name, 4)
	check(t, err, context.DeadlineExceeded)
}
