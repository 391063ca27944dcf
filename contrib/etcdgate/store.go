package etcdgate

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// A store is the keys of one name: in etcd, or in a simulation. Its methods can
// block until their context ends.
type store interface {
	read(ctx context.Context) (protocol.View, error)
	// watch reports all changes after the revision, in order, until anything fails.
	watch(ctx context.Context, after int64, report func([]protocol.Entry))
	call(ctx context.Context, c protocol.Call) protocol.Reply
	// setLimit stores the limit if its key is at the guard revision, and then reads.
	setLimit(ctx context.Context, limit, guard int64) protocol.Reply
}

type etcdStore struct {
	client *clientv3.Client
	prefix string
}

// prefixOf escapes slashes, so that no name's prefix begins with another's.
func prefixOf(name string) string { return "/permitgate/" + url.PathEscape(name) + "/" }

func (s etcdStore) read(ctx context.Context) (protocol.View, error) {
	resp, err := s.client.Get(ctx, s.prefix, clientv3.WithPrefix())
	if err != nil {
		return protocol.View{}, err
	}
	return s.view(resp.Header.Revision, resp.Kvs), nil
}

func (s etcdStore) watch(ctx context.Context, after int64, report func([]protocol.Entry)) {
	// Otherwise a node that has lost its cluster just falls silent.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	for resp := range s.client.Watch(ctx, s.prefix, clientv3.WithPrefix(), clientv3.WithRev(after+1)) {
		if resp.Err() != nil {
			return
		}
		changes := make([]protocol.Entry, len(resp.Events))
		for i, event := range resp.Events {
			changes[i] = s.entry(event.Kv)
			changes[i].Deleted = event.Type == clientv3.EventTypeDelete
		}
		report(changes)
	}
}

func (s etcdStore) call(ctx context.Context, c protocol.Call) (r protocol.Reply) {
	switch lease := clientv3.LeaseID(c.Lease); c.Kind {
	case protocol.Grant:
		r = s.grant(ctx, c.TTL)
	case protocol.Renew:
		// The client's own KeepAlive counts from the reply, and so cannot say when
		// the lease may end.
		s.redial()
		_, r.Err = s.client.KeepAliveOnce(ctx, lease)
	case protocol.Write:
		key := protocol.MemberKey(c.Lease)
		r = s.guarded(ctx, key, c.Guard,
			clientv3.OpPut(s.prefix+key, protocol.EncodeMember(c.Record), clientv3.WithLease(lease)),
			clientv3.OpTxn([]clientv3.Cmp{s.unchanged(protocol.LimitKey, 0)}, []clientv3.Op{s.putLimit(c.Limit)}, nil))
	case protocol.Revoke:
		s.redial()
		_, r.Err = s.client.Revoke(ctx, lease)
	}
	if errors.Is(r.Err, rpctypes.ErrLeaseNotFound) {
		r.Err = protocol.ErrNoLease
	}
	return r
}

func (s etcdStore) setLimit(ctx context.Context, limit, guard int64) protocol.Reply {
	return s.guarded(ctx, protocol.LimitKey, guard, s.putLimit(limit))
}

func (s etcdStore) grant(ctx context.Context, ttl time.Duration) protocol.Reply {
	s.redial()
	resp, err := s.client.Grant(ctx, int64(ttl/time.Second))
	if err != nil {
		return protocol.Reply{Err: err}
	}
	return protocol.Reply{Lease: int64(resp.ID), TTL: time.Duration(resp.TTL) * time.Second}
}

// redial ends gRPC's back-off, which starts at a second and grows to two minutes,
// and would turn a short outage into a lost lease.
func (s etcdStore) redial() {
	if conn := s.client.ActiveConnection(); conn != nil && conn.GetState() == connectivity.TransientFailure {
		conn.ResetConnectBackoff()
	}
}

// guarded makes the writes if key is at the guard revision, and reads all the
// keys in the same transaction.
func (s etcdStore) guarded(ctx context.Context, key string, guard int64, writes ...clientv3.Op) protocol.Reply {
	read := clientv3.OpGet(s.prefix, clientv3.WithPrefix())
	resp, err := s.client.Txn(ctx).If(s.unchanged(key, guard)).Then(append(writes, read)...).Else(read).Commit()
	if err != nil {
		return protocol.Reply{Err: err}
	}
	kvs := resp.Responses[len(resp.Responses)-1].GetResponseRange().Kvs
	return protocol.Reply{Stored: resp.Succeeded, View: s.view(resp.Header.Revision, kvs)}
}

func (s etcdStore) unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(s.prefix+key), "=", revision)
}

func (s etcdStore) putLimit(limit int64) clientv3.Op {
	return clientv3.OpPut(s.prefix+protocol.LimitKey, protocol.EncodeLimit(limit))
}

func (s etcdStore) view(revision int64, kvs []*mvccpb.KeyValue) protocol.View {
	entries := make([]protocol.Entry, len(kvs))
	for i, kv := range kvs {
		entries[i] = s.entry(kv)
	}
	return protocol.NewView(revision, entries)
}

func (s etcdStore) entry(kv *mvccpb.KeyValue) protocol.Entry {
	return protocol.Entry{Key: strings.TrimPrefix(string(kv.Key), s.prefix), Value: string(kv.Value), Revision: kv.ModRevision}
}
