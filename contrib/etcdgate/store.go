package etcdgate

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// A store is the keys of one name: in etcd, or in a simulation. Its methods can
// block until their context ends.
type store interface {
	// call makes any call but a Watch.
	call(ctx context.Context, c protocol.Call) protocol.Reply
	// watch reports all changes after the revision, in order, until anything fails.
	watch(ctx context.Context, after int64, report func([]protocol.Entry))
	// setLimit stores the limit if its key is at the guard revision, and then reads.
	setLimit(ctx context.Context, limit protocol.Limit, guard int64) protocol.Reply
	close()
}

type etcdStore struct {
	stem    string // what all its keys begin with
	routes  *routes
	renewer renewer
}

func newEtcdStore(client *clientv3.Client, name string) *etcdStore {
	return &etcdStore{stem: stemOf(name), routes: newRoutes(client)}
}

// stemOf escapes slashes and all that is not ASCII, so that no name's keys fall among another's.
func stemOf(name string) string { return "/permitgate/" + url.PathEscape(name) }

func (s *etcdStore) close() {
	s.renewer.close()
	s.routes.close()
}

func (s *etcdStore) watch(ctx context.Context, after int64, report func([]protocol.Entry)) {
	// Otherwise a node that has lost its cluster just falls silent.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	via := s.routes.pick(ctx)
	// The client would resume the watch by itself, but only after gRPC's back-off.
	go via.whenDown(ctx, cancel)
	for resp := range via.watcher.Watch(ctx, s.stem+protocol.FirstKey, s.toLastKey(), clientv3.WithRev(after+1)) {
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

func (s *etcdStore) call(ctx context.Context, c protocol.Call) (r protocol.Reply) {
	switch via := s.routes.pick(ctx); c.Kind {
	case protocol.Grant:
		r = grant(ctx, via, c.TTL)
	case protocol.Renew:
		r.Err = s.renewer.renew(ctx, via, c.Stopwatch, c.Lease)
	case protocol.Write:
		r = s.write(ctx, via, c)
	case protocol.Revoke:
		r.Err = s.revoke(ctx, via, c)
	case protocol.Read:
		r = s.read(ctx, via, c)
	case protocol.Age:
		r = age(ctx, via, c.Lease)
	case protocol.Sweep:
		if r = s.guarded(ctx, via, c, c.Key, clientv3.OpDelete(s.stem+c.Key)); r.Stored {
			endStopwatch(ctx, via, c.Stopwatch)
		}
	}
	if errors.Is(r.Err, rpctypes.ErrLeaseNotFound) {
		r.Err = protocol.ErrNoLease
	}
	return r
}

func (s *etcdStore) setLimit(ctx context.Context, limit protocol.Limit, guard int64) protocol.Reply {
	return s.guarded(ctx, s.routes.pick(ctx), protocol.Call{Guard: guard}, protocol.LimitKey, s.putLimit(limit))
}

func (s *etcdStore) read(ctx context.Context, via route, c protocol.Call) protocol.Reply {
	resp, err := via.kv.Get(ctx, s.stem+protocol.FirstKey, s.toLastKey())
	if err != nil {
		return protocol.Reply{Err: err}
	}
	return protocol.Reply{View: c.View(resp.Header.Revision, s.entries(resp.Kvs))}
}

func (s *etcdStore) write(ctx context.Context, via route, c protocol.Call) protocol.Reply {
	key := protocol.MemberKey(c.Lease)
	return s.guarded(ctx, via, c, key,
		clientv3.OpPut(s.stem+key, c.Record.Encode(), clientv3.WithLease(clientv3.LeaseID(c.Lease))),
		clientv3.OpPut(s.stem+protocol.ShadowKey(c.Lease), c.Shadow().Encode()),
		clientv3.OpTxn([]clientv3.Cmp{s.unchanged(protocol.LimitKey, c.LimitGuard)}, []clientv3.Op{s.putLimit(c.Limit)}, nil))
}

func (s *etcdStore) revoke(ctx context.Context, via route, c protocol.Call) error {
	key, shadow := s.stem+protocol.MemberKey(c.Lease), s.stem+protocol.ShadowKey(c.Lease)
	_, err := via.kv.Txn(ctx).Then(clientv3.OpDelete(key), clientv3.OpDelete(shadow)).Commit()
	// A member that may not write has most likely stored nothing, and must still end its leases.
	// If it does have a key, etcd refuses to revoke that key's lease too.
	if err != nil && !errors.Is(err, rpctypes.ErrPermissionDenied) {
		return err
	}
	_, err = via.lease.Revoke(ctx, clientv3.LeaseID(c.Lease))
	endStopwatch(ctx, via, c.Stopwatch)
	return err
}

// guarded makes the writes if key is at the call's guard, and reads all the
// keys in the same transaction.
func (s *etcdStore) guarded(ctx context.Context, via route, c protocol.Call, key string, writes ...clientv3.Op) protocol.Reply {
	read := clientv3.OpGet(s.stem+protocol.FirstKey, s.toLastKey())
	resp, err := via.kv.Txn(ctx).If(s.unchanged(key, c.Guard)).Then(append(writes, read)...).Else(read).Commit()
	if err != nil {
		return protocol.Reply{Err: err}
	}
	kvs := resp.Responses[len(resp.Responses)-1].GetResponseRange().Kvs
	return protocol.Reply{Stored: resp.Succeeded, View: c.View(resp.Header.Revision, s.entries(kvs))}
}

func (s *etcdStore) toLastKey() clientv3.OpOption {
	return clientv3.WithRange(s.stem + protocol.EndOfKeys)
}

func (s *etcdStore) unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(s.stem+key), "=", revision)
}

func (s *etcdStore) putLimit(limit protocol.Limit) clientv3.Op {
	return clientv3.OpPut(s.stem+protocol.LimitKey, limit.Encode())
}

func (s *etcdStore) entries(kvs []*mvccpb.KeyValue) []protocol.Entry {
	entries := make([]protocol.Entry, len(kvs))
	for i, kv := range kvs {
		entries[i] = s.entry(kv)
	}
	return entries
}

func (s *etcdStore) entry(kv *mvccpb.KeyValue) protocol.Entry {
	return protocol.Entry{Key: strings.TrimPrefix(string(kv.Key), s.stem), Value: string(kv.Value), Revision: kv.ModRevision, Lease: kv.Lease}
}
