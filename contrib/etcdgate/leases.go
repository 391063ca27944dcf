package etcdgate

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// longestTidying is short because the next grant, or the end of Leave, waits for the tidying.
const longestTidying = time.Second

// grant starts the stopwatch first, so that a whole TTL has run off it when the lease expires.
func grant(ctx context.Context, via route, ttl time.Duration) protocol.Reply {
	stopwatch, err := via.lease.Grant(ctx, int64((ttl+protocol.StopwatchRuns)/time.Second))
	if err != nil {
		return protocol.Reply{Err: err}
	}
	lease, err := via.lease.Grant(ctx, int64(ttl/time.Second))
	if err != nil {
		// The usual failure is that ctx has ended, and nobody else knows of this stopwatch.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(ttl/12, longestTidying))
		defer cancel()
		endStopwatch(ctx, via, int64(stopwatch.ID))
		return protocol.Reply{Err: err}
	}
	return protocol.Reply{Lease: int64(lease.ID), Stopwatch: int64(stopwatch.ID), TTL: time.Duration(lease.TTL) * time.Second}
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
