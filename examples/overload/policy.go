package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/permitgate/permitgate"
)

// A policy is what stands between the server and its backend.
type policy struct {
	name string
	gate permitgate.Option // nil for no gate
}

var policies = []policy{
	{"no gate", nil},
	{"fail fast", permitgate.WithQueueCapacity(0)},
	{"bounded wait", permitgate.WithMaxWait(maxWait)},
}

// handler answers each request with one query.
func (p policy) handler(db *backend, capacity int) (http.HandlerFunc, error) {
	query := db.query
	if p.gate != nil {
		gate, err := permitgate.New(int64(capacity), p.gate)
		if err != nil {
			return nil, err
		}
		query = func(ctx context.Context) error { return gate.Do(ctx, db.query) }
	}
	return func(w http.ResponseWriter, r *http.Request) {
		// The error is a refusal for load, or else the client has left.
		if err := query(r.Context()); err != nil {
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}, nil
}
