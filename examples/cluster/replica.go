package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
)

// replicaVariable holds the settings of a replica, and makes this program one.
const replicaVariable = "PERMITGATE_REPLICA"

type settings struct {
	Endpoints []string
	Database  string
	Name      string
	Limit     int64
	TTL       time.Duration
}

// runAsReplicaIfAsked returns only in a process that is no replica.
func runAsReplicaIfAsked() {
	text, asked := os.LookupEnv(replicaVariable)
	if !asked {
		return
	}
	if err := runReplica(text); err != nil {
		fmt.Fprintln(os.Stderr, "replica:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runReplica prints each share that it gets. It reads how many callers to run from
// its standard input, and leaves when that ends.
func runReplica(text string) error {
	var s settings
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	client, err := scratch.Dial(s.Endpoints...)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	ctx := context.Background()
	joining, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	member, err := etcdgate.Join(joining, client, s.Name, s.Limit,
		etcdgate.WithTTL(s.TTL),
		etcdgate.WithOnShare(func(share int64) { fmt.Println(share) }))
	if err != nil {
		return err
	}

	query := queryTo(s.Database, int(s.Limit))
	for stop := new(atomic.Bool); ; {
		var callers int
		_, err := fmt.Scan(&callers)
		if stop.Store(true); err != nil {
			return member.Leave(ctx)
		}
		stop = new(atomic.Bool)
		for range callers {
			go keepCalling(ctx, member, query, stop)
		}
	}
}

func keepCalling(ctx context.Context, member *etcdgate.Member, query func(context.Context) error, stop *atomic.Bool) {
	for !stop.Load() {
		if member.Do(ctx, query) != nil {
			time.Sleep(queryTime)
		}
	}
}

func queryTo(url string, connections int) func(context.Context) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
}
