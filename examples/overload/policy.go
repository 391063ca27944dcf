package main

import (
	"fmt"
	"net/http"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/httpgate"
)

// A policy is what stands between the server and its backend.
type policy struct {
	name, summary string
	limiter       func(capacity int64) (permitgate.Limiter, error) // nil for none
}

var policies = []policy{
	{"no gate", "Every request goes to the backend.", nil},
	{"fail fast", "A gate of the backend's size, with no queue.", gateWith(permitgate.WithQueueCapacity(0))},
	{"bounded wait", fmt.Sprintf("The same, with a wait of up to %v.", maxWait), gateWith(permitgate.WithMaxWait(maxWait))},
	{"shedding", "The same, with a queue that sheds load by itself.", gateWith(permitgate.WithShedding())},
	{"self-tuning", "No settings at all: it is not told the backend's size.", selfTuning},
}

func gateWith(option permitgate.Option) func(int64) (permitgate.Limiter, error) {
	return func(capacity int64) (permitgate.Limiter, error) { return permitgate.New(capacity, option) }
}

func selfTuning(int64) (permitgate.Limiter, error) { return adaptive.New() }

// handler answers each request with one query.
func (p policy) handler(db *backend, capacity int) (http.Handler, error) {
	query := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if db.query(r.Context()) == nil { // or else the client has left
			fmt.Fprintln(w, "ok")
		}
	})
	if p.limiter == nil {
		return query, nil
	}
	limiter, err := p.limiter(int64(capacity))
	if err != nil {
		return nil, err
	}
	return httpgate.Limit(limiter, httpgate.WithPriority(priorityOf))(query), nil
}

func priorityOf(r *http.Request) permitgate.Priority {
	if r.URL.Path == urgentPath {
		return permitgate.PriorityHigh
	}
	return permitgate.PriorityNormal
}
