package main

import (
	"context"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/permitgate/permitgate/contrib/etcdgate"
)

// A member's stopwatch lasts a week, so a program that fails to join and is started again
// and again must not leave one behind each time.

// wantNoStopwatches leaves out the other leases, which soon expire.
func (f *fleet) wantNoStopwatches() {
	f.Helper()
	f.within(time.Second, "no stopwatches", func() bool {
		return !slices.ContainsFunc(f.leases(), func(lease clientv3.LeaseStatus) bool {
			resp, err := f.admin.TimeToLive(f.Context(), lease.ID)
			check(f, err, nil)
			return isStopwatch(resp.GrantedTTL)
		})
	})
}

func isStopwatch(seconds int64) bool { return seconds > 24*3600 }

// failJoin gives up a Join once it has been granted a stopwatch, and is about to make a call
// for which at is true. No reply is lost to a timeout on the way, since nobody could tidy up
// after a grant whose reply was.
func (f *fleet) failJoin(config clientv3.Config, at func(request any) bool) {
	f.Helper()
	joining, giveUp := context.WithCancel(f.patient())
	defer giveUp()
	granted, grant := context.WithCancel(f.patient())
	defer grant()
	config.Endpoints = f.etcd.Endpoints()
	config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if joining.Err() == nil && at(request) {
			<-granted.Done()
			giveUp()
			<-ctx.Done()
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if r, ok := request.(*pb.LeaseGrantRequest); ok && isStopwatch(r.TTL) {
			defer grant()
		}
		return invoke(context.WithoutCancel(ctx), method, request, reply, conn, opts...)
	})}
	_, err := etcdgate.Join(joining, f.dialWith(config), f.name, f.limit, etcdgate.WithTTL(ttl))
	check(f, err, context.Canceled)
}

func TestAJoinThatGetsOneOfItsTwoLeasesLeavesNoStopwatch(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 4)
	f.failJoin(clientv3.Config{}, func(request any) bool {
		r, ok := request.(*pb.LeaseGrantRequest)
		return ok && !isStopwatch(r.TTL)
	})
	f.wantNoStopwatches()
}

func TestAJoinThatMayNotWriteLeavesNoStopwatch(t *testing.T) {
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

	f.failJoin(clientv3.Config{Username: "reader", Password: password}, func(request any) bool {
		_, writes := request.(*pb.TxnRequest)
		return writes
	})
	f.wantNoStopwatches()
}
