package etcdgate_test

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"net/http"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/httpgate"
)

// These examples need an etcd, so they are compiled and not run. For one that
// brings its own, see examples/cluster.
var (
	ctx     = context.Background()
	client  *clientv3.Client
	member  *etcdgate.Member
	db      *sql.DB
	server  *http.Server
	reports http.Handler
)

func Example() {
	client, err := clientv3.New(clientv3.Config{
		Endpoints:            []string{"127.0.0.1:2379"},
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 3 * time.Second,
	})
	if err != nil {
		log.Fatal(err)
	}
	member, err := etcdgate.Join(ctx, client, "orders-db", 30)
	if err != nil {
		log.Fatal(err)
	}

	err = member.Do(ctx, func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, "REFRESH MATERIALIZED VIEW totals")
		return err
	})
	if err != nil {
		log.Print(err)
	}

	if err := errors.Join(member.Leave(ctx), client.Close()); err != nil {
		log.Print(err)
	}
}

func ExampleWithGate() {
	member, err := etcdgate.Join(ctx, client, "reports", 30, etcdgate.WithGate(
		permitgate.WithQueueCapacity(100),
		permitgate.WithMaxWait(2*time.Second),
	))
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/reports", httpgate.Limit(member)(reports))
}

func ExampleWithOnShare() {
	member, err := etcdgate.Join(ctx, client, "orders-db", 30, etcdgate.WithOnShare(func(share int64) {
		db.SetMaxOpenConns(int(max(share, 1))) // 0 would mean no limit
		db.SetMaxIdleConns(int(share))
	}))
	if err != nil {
		log.Fatal(err)
	}
	log.Print("sharing with ", member.Snapshot().Members-1, " others")
}

func ExampleMember_Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	if err := errors.Join(server.Shutdown(ctx), member.Leave(ctx), client.Close()); err != nil {
		log.Print(err)
	}
}
