package etcdgate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// A renewer renews leases over a stream that it keeps between renewals.
//
// The client's own KeepAlive counts from the reply, and so cannot say when the lease
// may end. Its KeepAliveOnce opens a stream each time, and with password
// authentication the client logs in for every new stream.
type renewer struct {
	// idle is a stream with no request outstanding. A renewal takes it out, so that one
	// which overlaps it opens its own, perhaps to another node, and is not held up.
	idle atomic.Pointer[renewalStream]
}

type renewalStream struct {
	pb.Lease_LeaseKeepAliveClient
	conn *grpc.ClientConn
	end  context.CancelFunc
}

// renew renews the stopwatch if it exists, and then the lease.
func (r *renewer) renew(ctx context.Context, via route, stopwatch, lease int64) error {
	if via.conn == nil {
		return renewWithoutStream(ctx, via.lease, stopwatch, lease)
	}
	if s := r.idle.Swap(nil); s != nil && s.conn != via.conn {
		s.end()
	} else if s != nil {
		// A stream can break while it is idle, which says nothing about etcd now.
		if err := r.renewOn(ctx, s, stopwatch, lease); err == nil || errors.Is(err, rpctypes.ErrLeaseNotFound) || ctx.Err() != nil {
			return err
		}
	}
	s, err := openRenewalStream(ctx, via.conn)
	if err != nil {
		return err
	}
	return r.renewOn(ctx, s, stopwatch, lease)
}

// openRenewalStream gives up when ctx ends, but the stream that it returns outlives ctx.
func openRenewalStream(ctx context.Context, conn *grpc.ClientConn) (*renewalStream, error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, end)()
	stream, err := pb.NewLeaseClient(conn).LeaseKeepAlive(life, grpc.WaitForReady(true))
	if err != nil {
		end()
		return nil, cmp.Or(ctx.Err(), rpctypes.Error(err))
	}
	return &renewalStream{stream, conn, end}, nil
}

// renewOn keeps the stream for the next renewal if it worked, and otherwise ends it.
func (r *renewer) renewOn(ctx context.Context, s *renewalStream, stopwatch, lease int64) error {
	disarm := context.AfterFunc(ctx, s.end)
	ttl, err := s.exchange(stopwatch, lease)
	if !disarm() || err != nil || !r.idle.CompareAndSwap(nil, s) {
		s.end()
	}
	switch {
	case err != nil:
		return cmp.Or(ctx.Err(), rpctypes.Error(err))
	case ttl <= 0:
		return rpctypes.ErrLeaseNotFound
	}
	return nil
}

// exchange renews the leases in one round trip, and returns the TTL of the last. etcd
// handles the requests of one stream in order, and ends the stream at the first error.
func (s *renewalStream) exchange(leases ...int64) (ttl int64, err error) {
	for _, id := range leases {
		// After io.EOF it is Recv that tells why the stream has ended.
		if err := s.Send(&pb.LeaseKeepAliveRequest{ID: id}); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	for range leases {
		resp, err := s.Recv()
		if err != nil {
			return 0, err
		}
		ttl = resp.TTL
	}
	return ttl, nil
}

// renewWithoutStream is for a client that has no connection, as that of an etcd in this process.
func renewWithoutStream(ctx context.Context, leases clientv3.Lease, stopwatch, lease int64) error {
	if _, err := leases.KeepAliveOnce(ctx, clientv3.LeaseID(stopwatch)); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return err
	}
	_, err := leases.KeepAliveOnce(ctx, clientv3.LeaseID(lease))
	return err
}

// close must come after the last renewal has returned.
func (r *renewer) close() {
	if s := r.idle.Swap(nil); s != nil {
		s.end()
	}
}
