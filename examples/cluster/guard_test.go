package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate/contrib/etcdgate"
)

// Each of a member's transactions writes only if its key is unchanged since the
// member read it. These tests change the key while a transaction is on its way.

// A sendFunc delivers one transaction to etcd.
type sendFunc func(context.Context) (*clientv3.TxnResponse, error)

// An interceptedKV lets a test decide when each transaction is delivered.
type interceptedKV struct {
	clientv3.KV
	commit func(context.Context, sendFunc) (*clientv3.TxnResponse, error)
}

func (kv interceptedKV) Txn(ctx context.Context) clientv3.Txn {
	return interceptedTxn{kv: kv, ctx: ctx}
}

// An interceptedTxn keeps its parts, so that it can be sent after its context has ended.
type interceptedTxn struct {
	kv              interceptedKV
	ctx             context.Context
	guards          []clientv3.Cmp
	then, otherwise []clientv3.Op
}

func (t interceptedTxn) If(guards ...clientv3.Cmp) clientv3.Txn { t.guards = guards; return t }
func (t interceptedTxn) Then(ops ...clientv3.Op) clientv3.Txn   { t.then = ops; return t }
func (t interceptedTxn) Else(ops ...clientv3.Op) clientv3.Txn   { t.otherwise = ops; return t }

func (t interceptedTxn) Commit() (*clientv3.TxnResponse, error) {
	return t.kv.commit(t.ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return t.kv.KV.Txn(ctx).If(t.guards...).Then(t.then...).Else(t.otherwise...).Commit()
	})
}

// joinIntercepted returns a member whose transactions all go through commit.
func (f *fleet) joinIntercepted(commit func(context.Context, sendFunc) (*clientv3.TxnResponse, error)) *etcdgate.Member {
	f.Helper()
	client := f.dial(f.etcd.Endpoints()...)
	client.KV = interceptedKV{client.KV, commit}
	m, err := etcdgate.Join(f.patient(), client, f.name, f.limit, etcdgate.WithTTL(time.Hour))
	check(f, err, nil)
	return m
}

// If the late write were stored, the key would claim 4 units while the member uses
// 10, and another member could take the other 6 as well.
func TestAWriteThatArrivesLateDoesNotReplaceANewerShare(t *testing.T) {
	f := parallelFleet(t, 4)
	delayed := make(chan sendFunc, 1)
	var first sync.Once
	m := f.joinIntercepted(func(ctx context.Context, send sendFunc) (_ *clientv3.TxnResponse, err error) {
		first.Do(func() {
			delayed <- send
			err = errors.New("no reply came in time")
		})
		if err != nil {
			return nil, err
		}
		return send(ctx)
	})
	check(t, m.SetLimit(f.patient(), 10), nil)
	f.within(time.Second, "the larger share", func() bool { return m.Snapshot().Capacity == 10 })

	// The member would soon mend its key, so the test looks at the transaction's own reply.
	reply, err := (<-delayed)(f.patient())
	check(t, err, nil)
	kvs := reply.Responses[len(reply.Responses)-1].GetResponseRange().Kvs
	if reply.Succeeded || len(kvs) != 3 || !strings.Contains(string(kvs[2].Value), `"share":10,`) {
		t.Fatalf("the late write left %v, and its guard held: %t", kvs, reply.Succeeded)
	}
}

func TestSetLimitDoesNotReplaceAValueThatItHasNotRead(t *testing.T) {
	const newer = `{"version":1000,"limit":4}`
	type ofSetLimit struct{} // tells the context of SetLimit from those of the member's own writes
	f := parallelFleet(t, 4)
	m := f.joinIntercepted(func(ctx context.Context, send sendFunc) (*clientv3.TxnResponse, error) {
		if ctx.Value(ofSetLimit{}) != nil {
			if _, err := f.admin.Put(ctx, f.prefix()+"limit", newer); err != nil {
				return nil, err
			}
		}
		return send(ctx)
	})

	check(t, m.SetLimit(context.WithValue(f.patient(), ofSetLimit{}, true), 10), etcdgate.ErrUnreadable)
	if got := string(f.stored().Kvs[0].Value); got != newer {
		t.Fatalf("the limit is stored as %s", got)
	}
}
