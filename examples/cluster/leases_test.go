package main

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/permitgate/permitgate/contrib/etcdgate"
)

// A member's stopwatch lasts a week, so a program that fails to join and is started again
// and again must not leave one behind each time.

func (f *fleet) wantNoLeases() {
	f.Helper()
	f.within(time.Second, "no leases", func() bool {
		resp, err := f.admin.Leases(f.Context())
		check(f, err, nil)
		return len(resp.Leases) == 0
	})
}

// failJoinAt gives up a Join as it is about to make its nth call of the method with that name.
func (f *fleet) failJoinAt(n int64, name string, config clientv3.Config) {
	f.Helper()
	joining, giveUp := context.WithCancel(f.patient())
	defer giveUp()
	var calls atomic.Int64
	config.Endpoints = f.etcd.Endpoints()
	config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if strings.HasSuffix(method, "/"+name) && calls.Add(1) == n {
			giveUp()
			<-ctx.Done()
		}
		return invoke(ctx, method, request, reply, conn, opts...)
	})}
	_, err := etcdgate.Join(joining, f.dialWith(config), f.name, f.limit, etcdgate.WithTTL(ttl))
	check(f, err, context.Canceled)
}

func TestAJoinThatEndsBetweenItsTwoGrantsLeavesNoLease(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 4)
	f.failJoinAt(2, "LeaseGrant", clientv3.Config{})
	f.wantNoLeases()
}

func TestAJoinThatMayNotWriteLeavesNoLease(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 4)
	const password = "for this test"
	must := func(_ any, err error) { check(t, err, nil) }
	for _, name := range []string{"root", "reader"} {
		must(f.admin.UserAdd(f.patient(), name, password))
		must(f.admin.RoleAdd(f.patient(), name))
		must(f.admin.UserGrantRole(f.patient(), name, name))
	}
	must(f.admin.RoleGrantPermission(f.patient(), "reader", "/permitgate/", clientv3.GetPrefixRangeEnd("/permitgate/"), clientv3.PermissionType(clientv3.PermRead)))
	must(f.admin.AuthEnable(f.patient()))
	f.admin = f.dialWith(clientv3.Config{Endpoints: f.etcd.Endpoints(), Username: "root", Password: password})

	f.failJoinAt(2, "Txn", clientv3.Config{Username: "reader", Password: password})
	f.wantNoLeases()
}
