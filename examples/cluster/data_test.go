package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/permitgate/permitgate/contrib/etcdgate"
)

func TestTheKeysAreAsDocumentedAndTheMemberOutlivesJoinsContext(t *testing.T) {
	f := parallelFleet(t, 30)
	ctx, cancel := context.WithCancel(f.patient())
	m, err := etcdgate.Join(ctx, f.admin, f.name, 30, etcdgate.WithTTL(slack))
	check(t, err, nil)
	cancel()

	kvs := f.stored().Kvs
	if len(kvs) != 2 {
		t.Fatalf("stored %v", kvs)
	}
	for i, want := range []string{
		`limit {"version":1,"limit":30,"joined":30}`,
		fmt.Sprintf(`members/%016x {"version":1,"share":30,"demand":0,"heaviest":0,"grain":0,"pinned":0,"turn":1,"asked":30}`, kvs[1].Lease),
	} {
		if got := fmt.Sprintf("%s %s", kvs[i].Key, kvs[i].Value); got != f.prefix()+want {
			t.Errorf("stored %s, want %s", got, want)
		}
	}
	shadow, err := f.admin.Get(t.Context(), fmt.Sprintf("%s.§/%016x", strings.TrimSuffix(f.prefix(), "/"), kvs[1].Lease))
	check(t, err, nil)
	if shadow.Count != 1 || shadow.Kvs[0].Lease != 0 || !strings.HasPrefix(string(shadow.Kvs[0].Value), `{"version":1,"share":30,"ttl":60,"asked":30,"stopwatch":`) {
		t.Errorf("the shadow is %v", shadow.Kvs)
	}
	check(t, m.SetLimit(f.patient(), 40), nil)
	f.within(time.Second, "the new limit", func() bool { return m.Snapshot().Capacity == 40 })
}

func TestATTLIsRoundedUpToWhatEtcdCanGrant(t *testing.T) {
	t.Parallel()
	for asked, want := range map[time.Duration]int64{time.Nanosecond: 2, 2 * time.Second: 2, 2001 * ms: 3, 365 * 24 * time.Hour: 365 * 24 * 3600} {
		t.Run(asked.String(), func(t *testing.T) {
			f := parallelFleet(t, 1)
			f.join(etcdgate.WithTTL(asked))
			var granted int64
			f.within(0, "its lease", func() bool { // which a stall can end
				if kvs := f.stored().Kvs; len(kvs) > 1 {
					lease, err := f.admin.TimeToLive(t.Context(), clientv3.LeaseID(kvs[1].Lease))
					check(t, err, nil)
					granted = lease.GrantedTTL
				}
				return granted > 0
			})
			if granted != want {
				t.Fatalf("the lease is for %d s", granted)
			}
		})
	}
}

func TestNoNameReachesAnothersKeys(t *testing.T) {
	f := parallelFleet(t, 1)
	var all []*etcdgate.Member
	for i, odd := range []string{"", "/", "//", "/members", "/members/1", "/limit", "%2F", "/..", "0", ".", ".§", ".§/", ".~", "\x00", "\xff", " é\n"} {
		m, err := etcdgate.Join(f.patient(), f.admin, f.name+odd, int64(i+1), etcdgate.WithTTL(slack))
		check(t, err, nil)
		all = append(all, m)
	}
	for i, m := range all {
		check(t, m.SetLimit(f.patient(), m.Snapshot().Limit), nil) // which reads all of its keys
		if got := m.Snapshot(); got.Limit != int64(i+1) || got.Members != 1 || got.Err != nil {
			t.Errorf("member %d is at %+v", i, got)
		}
	}
}

func TestAMemberRefusesUnreadableDataAndTakesNothing(t *testing.T) {
	t.Parallel()
	for want, value := range map[string]string{"newer": `{"version":2,"limit":4}`, "corrupt": "\xff4"} {
		t.Run(want, func(t *testing.T) {
			f := parallelFleet(t, 4)
			r := f.join()
			_, err := f.admin.Put(t.Context(), f.prefix()+"limit", value)
			check(t, err, nil)

			_, err = etcdgate.Join(f.patient(), f.admin, f.name, 4)
			if check(t, err, etcdgate.ErrUnreadable); !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %q", err)
			}
			check(t, r.SetLimit(f.patient(), 4), etcdgate.ErrUnreadable)
			f.within(time.Second, "no share", r.has(0))
			check(t, r.Do(t.Context(), nil), etcdgate.ErrUnreadable)
			if kvs := f.stored().Kvs; len(kvs) != 2 || string(kvs[0].Value) != value {
				t.Fatalf("stored %v", kvs)
			}

			_, err = f.admin.Delete(t.Context(), f.prefix()+"limit")
			check(t, err, nil)
			f.within(time.Second, "the last good limit", r.has(4))
		})
	}
}

func TestAMemberNeedsNoPermissionBeyondThePrefix(t *testing.T) {
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 1), 4)
	ctx := f.patient()
	must := func(_ any, err error) { check(t, err, nil) }
	for _, user := range []string{"root", "member", "stranger"} {
		must(f.admin.UserAdd(ctx, user, "for this test"))
		must(f.admin.RoleAdd(ctx, user))
		must(f.admin.UserGrantRole(ctx, user, user))
	}
	must(f.admin.RoleGrantPermission(ctx, "member", "/permitgate/", clientv3.GetPrefixRangeEnd("/permitgate/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(f.admin.AuthEnable(ctx))
	joinAs := func(user string) (*etcdgate.Member, error) {
		client, err := clientv3.New(clientv3.Config{Endpoints: f.etcd.Endpoints(), Username: user, Password: "for this test", Logger: zap.NewNop()})
		check(t, err, nil)
		t.Cleanup(func() { _ = client.Close() })
		return etcdgate.Join(f.patient(), client, f.name, f.limit, etcdgate.WithTTL(slack))
	}

	_, err := joinAs("stranger")
	check(t, err, rpctypes.ErrPermissionDenied)
	a, err := joinAs("member")
	check(t, err, nil)
	b, err := joinAs("member")
	check(t, err, nil)
	check(t, a.SetLimit(f.patient(), 6), nil)
	check(t, a.Leave(f.patient()), nil)
	f.within(time.Second, "the whole limit", func() bool { return b.Snapshot().Capacity == 6 })
}
