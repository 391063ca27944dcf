package etcdgate

import (
	"cmp"
	"context"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// longestTidying is short because the next grant, or the end of Leave, waits for the tidying.
const longestTidying = time.Second

// grant asks for both leases at once, since the member's trust in the lease runs from now.
func grant(ctx context.Context, via route, ttl time.Duration) protocol.Reply {
	var stopwatch *clientv3.LeaseGrantResponse
	var stopwatchErr error
	var other sync.WaitGroup
	other.Go(func() {
		stopwatch, stopwatchErr = via.lease.Grant(ctx, int64((ttl+protocol.StopwatchRuns)/time.Second))
	})
	lease, err := via.lease.Grant(ctx, int64(ttl/time.Second))
	other.Wait()
	if err = cmp.Or(err, stopwatchErr); err == nil {
		return protocol.Reply{Lease: int64(lease.ID), Stopwatch: int64(stopwatch.ID), TTL: time.Duration(lease.TTL) * time.Second}
	}
	// The usual failure is that ctx has ended. A lease with no use soon expires, but a stopwatch does not.
	if stopwatchErr == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(ttl/12, longestTidying))
		defer cancel()
		endStopwatch(ctx, via, int64(stopwatch.ID))
	}
	return protocol.Reply{Err: err}
}

// endStopwatch only tidies up. If it fails, a lease with no keys is left to expire.
func endStopwatch(ctx context.Context, via route, stopwatch int64) {
	if stopwatch != 0 {
		_, _ = via.lease.Revoke(ctx, clientv3.LeaseID(stopwatch))
	}
}

// age errs on the low side. etcd rounds the time that is left down to whole seconds,
// and an election gives a lease more time.
func age(ctx context.Context, via route, lease int64) protocol.Reply {
	resp, err := via.lease.TimeToLive(ctx, clientv3.LeaseID(lease))
	switch {
	case err != nil:
		return protocol.Reply{Err: err}
	case resp.GrantedTTL == 0:
		return protocol.Reply{Err: protocol.ErrNoLease}
	}
	return protocol.Reply{Age: time.Duration(max(resp.GrantedTTL-resp.TTL-1, 0)) * time.Second}
}
