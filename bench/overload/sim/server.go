package sim

import (
	"context"
	"sync"
	"time"

	"github.com/permitgate/permitgate"
)

// A server runs a Backend on the bubble's clock.
type server struct {
	start      time.Time
	refuseFrom float64 // jobs per worker at which it refuses more; 0 for never

	mu      sync.Mutex
	backend Backend
	alarm   *time.Timer // for the next job's end
}

func newServer(b Backend, refuseFrom float64) *server {
	if b.Curve == nil {
		b.Curve = SharpKnee
	}
	v := &server{start: time.Now(), refuseFrom: refuseFrom, backend: b}
	v.alarm = time.AfterFunc(time.Hour, func() { v.update(func() {}) })
	return v
}

// update brings the backend to the present, and changes it.
func (v *server) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.backend.Advance(time.Since(v.start))
	change()
	if next, ok := v.backend.Next(); ok {
		v.alarm.Reset(next)
	}
}

func (v *server) setWorkers(n int) { v.update(func() { v.backend.Workers = n }) }

// serve runs that many jobs. A call that abandons them returns when its context ends.
func (v *server) serve(ctx context.Context, jobs int64, work time.Duration, abandons bool) error {
	var done chan struct{}
	v.update(func() {
		if v.refuseFrom == 0 || float64(v.backend.Load()) < v.refuseFrom*float64(v.backend.Workers) {
			done = make(chan struct{})
			v.backend.Add(jobs, work, func() { close(done) })
		}
	})
	if done == nil {
		return quickly(permitgate.ErrOverloaded)
	}
	var abandoned <-chan struct{}
	if abandons {
		abandoned = ctx.Done()
	}
	select {
	case <-done:
	case <-abandoned:
	}
	return ctx.Err()
}

func quickly(err error) error {
	time.Sleep(Quick)
	return err
}

// patience returns the context of a client that waits that long, or for ever if that
// is 0. A client that hangs up shows no deadline.
func patience(deadline time.Duration, hangsUp bool) (context.Context, func()) {
	switch {
	case deadline == 0:
		return context.Background(), func() {}
	case hangsUp:
		ctx, cancel := context.WithCancel(context.Background())
		timer := time.AfterFunc(deadline, cancel)
		return ctx, func() { timer.Stop(); cancel() }
	}
	return context.WithTimeout(context.Background(), deadline)
}
