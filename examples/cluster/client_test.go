package main

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"

	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
)

// These tests are about what a member does with the client that it is given.

func (f *fleet) dialWith(config clientv3.Config) *clientv3.Client {
	f.Helper()
	config.Logger = zap.NewNop()
	client, err := clientv3.New(config)
	check(f, err, nil)
	f.Cleanup(func() { _ = client.Close() })
	return client
}

func (f *fleet) joinBy(client *clientv3.Client, ttl time.Duration) *replica {
	f.Helper()
	m, err := etcdgate.Join(f.patient(), client, f.name, f.limit, etcdgate.WithTTL(ttl))
	check(f, err, nil)
	return &replica{Member: m, fleet: f}
}

// countCalls counts the calls, other than streams, of the method with that name.
func countCalls(name string, count *atomic.Int64) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if strings.HasSuffix(method, "/"+name) {
			count.Add(1)
		}
		return invoke(ctx, method, request, reply, conn, opts...)
	})
}

func TestRenewalsAndReadsDoNotLogInAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 4)
	must := func(_ any, err error) { check(t, err, nil) }
	must(f.admin.UserAdd(f.patient(), "root", "for this test"))
	must(f.admin.RoleAdd(f.patient(), "root"))
	must(f.admin.UserGrantRole(f.patient(), "root", "root"))
	must(f.admin.AuthEnable(f.patient()))
	var logins, reads atomic.Int64
	r := f.joinBy(f.dialWith(clientv3.Config{
		Endpoints: f.etcd.Endpoints(), Username: "root", Password: "for this test",
		DialOptions: []grpc.DialOption{countCalls("Authenticate", &logins), countCalls("Range", &reads)},
	}), 3*time.Second)

	// A renewal that a stall of the machine holds up is overlapped by one on a new stream.
	// So the test looks for four reads in a row with no login, which is more than a TTL.
	lastLogins, readsThen := logins.Load(), reads.Load()
	f.within(7*time.Second, "a TTL with no login", func() bool {
		if now := logins.Load(); now != lastLogins || r.Snapshot().Err != nil {
			lastLogins, readsThen = now, reads.Load()
		}
		return reads.Load() > readsThen+4
	})
	if *strict && lastLogins != 3 {
		t.Fatalf("it logged in %d times, want once each for the client, the watch and the renewals", lastLogins)
	}
}

// patientClient returns a client behind a proxy that, left to itself, dials only once an hour.
func (f *fleet) patientClient() (*clientv3.Client, *scratch.Proxy) {
	f.Helper()
	proxy, err := scratch.NewProxy(f.etcd.Endpoints()[0])
	check(f, err, nil)
	f.Cleanup(proxy.Close)
	hourly := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Hour, Multiplier: 1, MaxDelay: time.Hour}}
	return f.dialWith(clientv3.Config{Endpoints: []string{proxy.Addr()}, DialOptions: []grpc.DialOption{grpc.WithConnectParams(hourly)}}), proxy
}

func (f *fleet) cutOff(client *clientv3.Client, proxy *scratch.Proxy) {
	f.Helper()
	proxy.Set(scratch.Fault{Cut: true})
	f.within(time.Second, "a failed dial", func() bool { return client.ActiveConnection().GetState() == connectivity.TransientFailure })
}

// The race detector is the judge of the changes.
func TestAMemberDoesNotWaitForItsClientToDialAgainWhileEndpointsChange(t *testing.T) {
	f := parallelFleet(t, 4)
	client, proxy := f.patientClient()
	a := f.joinBy(client, ttl/2)
	f.cutOff(client, proxy)
	dead, err := scratch.NewProxy("")
	check(t, err, nil)
	defer dead.Close()
	for start := time.Now(); time.Since(start) < 3*time.Second; time.Sleep(5 * ms) {
		client.SetEndpoints(proxy.Addr(), dead.Addr())
		time.Sleep(5 * ms)
		client.SetEndpoints(proxy.Addr())
	}
	f.within(ttl/2, "no share", a.has(0))
	proxy.Set(scratch.Fault{})
	f.within(2*time.Second, "halves", allHave(2, []*replica{a, f.join()}))
	if state := client.ActiveConnection().GetState(); state != connectivity.TransientFailure {
		t.Fatalf("the client's own connection is %v, so the test shows nothing", state)
	}
}

// While its client is down a member renews its lease over a connection of its own, and must not
// also write over that: it would go round the namespace, and find no other members.
func TestAMemberStaysWithinItsClientsNamespace(t *testing.T) {
	f := parallelFleet(t, 4)
	client, proxy := f.patientClient()
	client.KV, client.Watcher = namespace.NewKV(client.KV, "/team"), namespace.NewWatcher(client.Watcher, "/team")
	r := f.joinBy(client, slack)
	f.cutOff(client, proxy)
	proxy.Set(scratch.Fault{})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	check(t, r.SetLimit(ctx, 5), context.DeadlineExceeded)
	if kvs := f.stored().Kvs; len(kvs) > 0 {
		t.Fatalf("it stored %v", kvs)
	}
}

// The client of an etcd in the same process is put together like this one.
func TestAClientWithoutAConnectionOfItsOwnKeepsItsLease(t *testing.T) {
	f := parallelFleet(t, 4)
	client := clientv3.NewCtxClient(t.Context())
	client.KV, client.Lease, client.Watcher = f.admin.KV, f.admin.Lease, f.admin.Watcher
	r := f.joinBy(client, ttl)
	lease, started := clientv3.LeaseID(f.stored().Kvs[1].Lease), time.Now()
	f.within(ttl/2, "a renewal", func() bool {
		elapsed := time.Since(started)
		resp, err := f.admin.TimeToLive(t.Context(), lease)
		check(t, err, nil)
		return time.Duration(resp.TTL)*time.Second > ttl-elapsed && resp.GrantedTTL > 0
	})
	check(t, r.Leave(f.patient()), nil)
}
