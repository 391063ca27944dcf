package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
	"github.com/permitgate/permitgate/httpgate"
)

// busy returns three members that each use a third of the limit and want all of it. Their
// work is slow to stop, and each member's is slower than that of the one before.
func (f *fleet) busy(join func() *replica) (all []*replica) {
	f.Helper()
	for i := range 3 {
		all = append(all, join())
		all[i].stopping = time.Duration(i) * 500 * ms
	}
	f.within(2*time.Second, "thirds", allHave(f.limit/3, all))
	for _, r := range all {
		r.hold(1) // so that there is work to cancel, even if the other calls are all just ending
	}
	for _, r := range all {
		r.load(int(f.limit), 1, time.Second)
	}
	f.within(3*time.Second, "thirds, all in use", func() bool { return allHave(f.limit/3, all)() && f.held.Load() == f.limit })
	return all
}

func allHave(share int64, all []*replica) func() bool {
	return func() bool {
		return !slices.ContainsFunc(all, func(r *replica) bool { return !r.has(share)() || r.Snapshot().Err != nil })
	}
}

func (f *fleet) leases() []clientv3.LeaseStatus {
	f.Helper()
	resp, err := f.admin.Leases(f.Context())
	check(f, err, nil)
	return resp.Leases
}

// leasesInKeys returns the leases that keys are attached to, and the stopwatches that they name.
func (f *fleet) leasesInKeys() map[clientv3.LeaseID]bool {
	keys, err := f.admin.Get(f.Context(), "/", clientv3.WithPrefix())
	check(f, err, nil)
	known := map[clientv3.LeaseID]bool{}
	for _, kv := range keys.Kvs {
		var value struct{ Stopwatch clientv3.LeaseID }
		check(f, json.Unmarshal(kv.Value, &value), nil)
		known[value.Stopwatch], known[clientv3.LeaseID(kv.Lease)] = true, true
	}
	delete(known, clientv3.NoLease)
	return known
}

func TestTheLimitHoldsWhenAllLeasesAreRevokedAndLeavingLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 12)
	all := f.busy(func() *replica { return f.joinByProxy() })
	// One member hears nothing of it, and works on while the others rejoin.
	all[2].Set(scratch.Fault{Cut: true})
	for _, lease := range f.leases() {
		if _, err := f.admin.Revoke(t.Context(), lease.ID); !errors.Is(err, rpctypes.ErrLeaseNotFound) { // its member was quicker
			check(t, err, nil)
		}
	}
	for _, r := range all[:2] {
		f.within(time.Second, "the cancellation", func() bool { return r.cancelled.Load() > 0 })
	}
	f.within(3*time.Second, "the others' return", func() bool { return all[0].Snapshot().Active >= 4 && all[1].Snapshot().Active >= 4 })
	time.Sleep(time.Second) // for them to take more, if they are going to
	all[2].Set(scratch.Fault{})
	f.within(ttl/2, "thirds", func() bool { return all[2].cancelled.Load() > 0 && allHave(4, all)() })

	// A grant whose reply was lost may have left a lease too, of which no member knows.
	known := f.leasesInKeys()
	for _, r := range all {
		check(t, r.Leave(f.patient()), nil)
	}
	keys, err := f.admin.Get(t.Context(), "/", clientv3.WithPrefix())
	left := slices.DeleteFunc(f.leases(), func(l clientv3.LeaseStatus) bool { return !known[l.ID] })
	if check(t, err, nil); keys.Count != 1 || len(known) != 6 || len(left) != 0 {
		t.Fatalf("the keys %v are left, and the leases %v of %v", keys.Kvs, left, known)
	}
}

func TestMembersAreWithinTheLimitOneTTLAfterARestore(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 12)
	node := f.etcd.Nodes[0]
	a := f.join(etcdgate.WithTTL(ttl))
	restore, err := node.BackUp()
	check(t, err, nil)
	b := f.join(etcdgate.WithTTL(ttl))
	for range 30 { // so that the revision does not soon catch up
		check(t, a.SetLimit(f.patient(), 12), nil)
	}
	f.within(time.Second, "halves", allHave(6, []*replica{a, b}))
	a.hold(1)

	check(t, restore(), nil)
	f.within(ttl, "the cancellation of work that an older claim covers", func() bool { return a.cancelled.Load() > 0 })
	all := []*replica{a, b, f.join()}
	f.within(ttl/2, "thirds", allHave(4, all))
	for _, r := range all {
		r.load(12, 1, 100*ms)
	}
	f.ceiling.Store(15)
	check(t, a.SetLimit(f.patient(), 15), nil)
	f.within(2*time.Second, "thirds of a new limit", allHave(5, all))
}

func TestAMemberSaysThatEtcdIsOutOfSpaceAndAnswersItsCallers(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 6)
	all := f.joinMany(2, etcdgate.WithTTL(ttl))
	f.within(time.Second, "halves", allHave(3, all))
	alarm := func(action pb.AlarmRequest_AlarmAction) {
		_, err := pb.NewMaintenanceClient(f.admin.ActiveConnection()).Alarm(t.Context(), &pb.AlarmRequest{Action: action, MemberID: 1, Alarm: pb.AlarmType_NOSPACE})
		check(t, err, nil)
	}
	alarm(pb.AlarmRequest_ACTIVATE)
	r, answer := all[0], make(chan error, 1)
	nothing := func(context.Context) error { return nil }
	f.callers.Go(func() { answer <- r.DoN(t.Context(), 4, nothing) })

	f.within(ttl/2, "the stall", func() bool { return r.Levels().Reason == "stalled" })
	if err := r.Snapshot().Err; !errors.Is(err, etcdgate.ErrStalled) || !strings.Contains(err.Error(), "space exceeded") {
		t.Fatalf("the error is %v", err)
	}
	f.within(min(ttl, 10*time.Second)+time.Second, "an answer", func() bool { return len(answer) > 0 })
	err := <-answer
	check(t, err, etcdgate.ErrStalled)
	check(t, err, permitgate.ErrOverloaded)
	check(t, r.DoN(f.patient(), 3, nothing), nil)

	alarm(pb.AlarmRequest_DEACTIVATE)
	f.within(time.Second, "the end of the stall", func() bool { return r.Snapshot().Err == nil })
	check(t, r.DoN(f.patient(), 4, nothing), nil)
}

func TestARequestToACutOffMemberGets503(t *testing.T) {
	f := parallelFleet(t, 4)
	r := f.joinByProxy(etcdgate.WithTTL(ttl / 2))
	r.Set(scratch.Fault{Cut: true})
	f.within(ttl/2, "no share", func() bool { return r.Levels().Reason == "cut_off" })
	ctx, response := f.patient(), httptest.NewRecorder()
	httpgate.Limit(r)(http.NotFoundHandler()).ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	if response.Code != http.StatusServiceUnavailable || ctx.Err() != nil {
		t.Fatalf("the status is %d, and the request's context has the error %v", response.Code, ctx.Err())
	}
}

func TestAKeyThatIsPutByHandGetsItsLeaseBackOrIsDeleted(t *testing.T) {
	f := parallelFleet(t, 4)
	a := f.joinByProxy()
	stored := f.stored().Kvs[1]
	putByHand := func() {
		_, err := f.admin.Put(t.Context(), string(stored.Key), string(stored.Value))
		check(t, err, nil)
	}
	putByHand()
	f.within(time.Second, "a lease on the key", func() bool { return f.stored().Kvs[1].Lease == stored.Lease })

	a.Set(scratch.Fault{Cut: true})
	putByHand()
	b := f.join(etcdgate.WithTTL(ttl))
	f.within(ttl+2*time.Second, "the whole limit", b.has(4))
	check(t, a.Snapshot().Err, etcdgate.ErrCutOff)
}

func TestAStrayKeyStopsNobodyUnlessItIsOfANewerVersion(t *testing.T) {
	f := parallelFleet(t, 4)
	put := func(value string) {
		_, err := f.admin.Put(t.Context(), f.prefix()+"limit.bak", value)
		check(t, err, nil)
	}
	a := f.join()
	put("30")
	f.within(time.Second, "halves", allHave(2, []*replica{a, f.join()}))
	put(`{"version":2}`)
	f.within(time.Second, "the error", func() bool { return errors.Is(a.Snapshot().Err, etcdgate.ErrUnreadable) })
}
