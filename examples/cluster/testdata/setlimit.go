package main

import (
	"context"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate"
	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
)

// The tests add this file to the first release's demo, whose replicas never call SetLimit.
// With the arguments "set-limit ENDPOINT NAME LIMIT" it joins with 1, sets the limit and leaves.
func init() {
	if len(os.Args) != 5 || os.Args[1] != "set-limit" {
		return
	}
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	limit, err := strconv.ParseInt(os.Args[4], 10, 64)
	check(err)
	client, err := scratch.Dial(os.Args[2])
	check(err)
	member, err := etcdgate.Join(ctx, client, os.Args[3], 1, etcdgate.WithTTL(time.Minute))
	check(err)
	check(member.SetLimit(ctx, limit))
	check(member.Leave(ctx))
	os.Exit(0)
}
