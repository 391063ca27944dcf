package etcdgate

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
)

const (
	// redialEvery is short enough that an outage of a third of the shortest TTL costs nothing.
	redialEvery = 200 * time.Millisecond
	// lookEvery is how often a call that has no route looks for one.
	lookEvery = 20 * time.Millisecond
)

// routes are a member's ways to etcd: the client's connection, and spare connections
// for while that one is down.
//
// gRPC waits between dials for a time that starts at a second and grows to two minutes,
// which would turn a short outage into a lost lease. ResetConnectBackoff ends that wait,
// but it reads a map that a change of endpoints writes, without the lock. So it is called
// only on the spares, each of which has one endpoint for good. A spare does not connect
// until it is needed.
type routes struct {
	client    *clientv3.Client
	spares    map[string]route // by address; never changed
	redialled atomic.Int64     // when, as the time since origin
	origin    time.Time
}

// A route is etcd's services over one connection.
type route struct {
	conn    *grpc.ClientConn // nil for a client that has none
	kv      clientv3.KV
	lease   clientv3.Lease
	watcher clientv3.Watcher
}

// newRoutes makes all the spares now, since Dial too reads the client's endpoints
// without the lock, and an outage is when they are most likely to be changed.
func newRoutes(client *clientv3.Client) *routes {
	r := &routes{client: client, spares: map[string]route{}, origin: time.Now().Add(-redialEvery)}
	if client.ActiveConnection() == nil {
		return r
	}
	for _, endpoint := range client.Endpoints() {
		if _, has := r.spares[addressOf(endpoint)]; has {
			continue
		}
		// Dial fails only for bad options, and the client was made with the same ones.
		if conn, err := client.Dial(endpoint); err == nil {
			r.spares[addressOf(endpoint)] = spareRoute(client, conn)
		}
	}
	return r
}

func spareRoute(client *clientv3.Client, conn *grpc.ClientConn) route {
	spare := route{
		conn:    conn,
		kv:      clientv3.NewKVFromKVClient(pb.NewKVClient(conn), client),
		lease:   clientv3.NewLeaseFromLeaseClient(pb.NewLeaseClient(conn), client, 0),
		watcher: clientv3.NewWatchFromWatchClient(pb.NewWatchClient(conn), client),
	}
	// A wrapper, such as package namespace's, may change what a key means. Going round
	// it would reach other keys, so then the spare serves only the leases.
	if reflect.TypeOf(client.KV) != reflect.TypeOf(spare.kv) || reflect.TypeOf(client.Watcher) != reflect.TypeOf(spare.watcher) {
		spare.kv, spare.watcher = client.KV, client.Watcher
	}
	return spare
}

// addressOf drops the scheme, which the client's AutoSync adds to an endpoint that had none.
func addressOf(endpoint string) string {
	if _, address, found := strings.Cut(endpoint, "://"); found {
		return address
	}
	return endpoint
}

// pick returns the client's own route, unless that is down and a spare comes up before ctx ends.
func (r *routes) pick(ctx context.Context) route {
	own := route{r.client.ActiveConnection(), r.client.KV, r.client.Lease, r.client.Watcher}
	for own.isDown() && ctx.Err() == nil {
		spares := r.listedSpares()
		if i := slices.IndexFunc(spares, route.isUp); i >= 0 {
			return spares[i]
		}
		r.redial(spares)
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
	return own
}

// listedSpares leaves out the endpoints that the client has dropped, which may belong
// to a cluster that the other members no longer use.
func (r *routes) listedSpares() (spares []route) {
	for _, endpoint := range r.client.Endpoints() {
		if spare, has := r.spares[addressOf(endpoint)]; has {
			spares = append(spares, spare)
		}
	}
	return spares
}

// redial has the spares try to connect, unless another call has just done so.
func (r *routes) redial(spares []route) {
	last, now := r.redialled.Load(), int64(time.Since(r.origin))
	if now-last < int64(redialEvery) || !r.redialled.CompareAndSwap(last, now) {
		return
	}
	for _, spare := range spares {
		if spare.isDown() {
			spare.conn.ResetConnectBackoff()
		} else {
			spare.conn.Connect()
		}
	}
}

func (r *routes) close() {
	for _, spare := range r.spares {
		_ = spare.conn.Close() // fails only if it is closed already
	}
}

func (r route) isUp() bool { return r.conn.GetState() == connectivity.Ready }

func (r route) isDown() bool {
	return r.conn != nil && r.conn.GetState() == connectivity.TransientFailure
}

// whenDown calls f once the route is down, unless ctx ends first.
func (r route) whenDown(ctx context.Context, f func()) {
	if r.conn == nil {
		return
	}
	for state := r.conn.GetState(); state != connectivity.TransientFailure; state = r.conn.GetState() {
		if !r.conn.WaitForStateChange(ctx, state) {
			return
		}
	}
	f()
}
