//go:build unix

package main

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
)

// A leader that wakes has missed every renewal, and may end the leases before it learns
// that it no longer leads. Whether it does is a race within etcd, so the test only logs that.
func TestTheLimitHoldsWhenAPausedLeaderWakes(t *testing.T) {
	if !*strict {
		t.Skip("the pause must outlast a TTL, so only -strict, with its shorter one, runs this")
	}
	t.Parallel()
	f := newFleet(t, ownEtcd(t, 3), 12)
	node, err := f.etcd.Nodes[0].MoveOut(t.Context())
	check(t, err, nil)
	t.Cleanup(func() { _ = node.Wait() })
	others := f.etcd.Endpoints()[1:]
	f.within(10*time.Second, "the lead for the node that can be paused", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		status, err := f.admin.Status(ctx, f.etcd.Endpoints()[0])
		if leader := slices.IndexFunc(f.etcd.Nodes, (*scratch.Node).Leads); err == nil && leader > 0 {
			_, _ = f.dial(f.etcd.Endpoints()[leader]).MoveLeader(ctx, status.Header.MemberId) // the next look shows whether it moved
		}
		return err == nil && status.Leader == status.Header.MemberId
	})
	all := f.busy(func() *replica { return f.joinAt(others, etcdgate.WithTTL(ttl)) })

	check(t, node.Process.Signal(syscall.SIGSTOP), nil)
	time.Sleep(ttl + ttl/12)
	check(t, node.Process.Signal(syscall.SIGCONT), nil)
	time.Sleep(2 * time.Second) // for it to look at its leases
	f.within(ttl/2, "thirds", allHave(4, all))
	t.Logf("%d of the first member's calls were cancelled", all[0].cancelled.Load())
}
