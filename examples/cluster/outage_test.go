package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// stalled is for how long in all the machine has kept this process from running.
var stalled atomic.Int64

func measureStalls() {
	for last := time.Now(); ; {
		time.Sleep(50 * ms)
		now := time.Now()
		if gap := now.Sub(last); gap > 250*ms {
			stalled.Add(int64(gap))
		}
		last = now
	}
}

// An outage is one that a test has caused, as long as it turned out to be.
type outage struct {
	*fleet
	ttl     time.Duration
	began   time.Time
	stalled int64 // before it
	length  time.Duration
}

func (f *fleet) beginOutage(ttl time.Duration) *outage {
	return &outage{fleet: f, ttl: ttl, began: time.Now(), stalled: stalled.Load()}
}

// end waits until etcd takes writes again.
func (o *outage) end() {
	o.Helper()
	o.within(10*time.Second, "etcd's return", func() bool {
		ctx, cancel := context.WithTimeout(o.Context(), time.Second)
		defer cancel()
		_, err := o.admin.Put(ctx, "alive", "")
		return err == nil
	})
	o.length = time.Since(o.began)
}

// wantNoCost watches members that hold units, until they would have cancelled that
// work for want of a renewal.
//
// A slow machine can draw an outage out to more than they promise to ride out, and
// then they must only recover.
func (o *outage) wantNoCost(all ...*replica) {
	o.Helper()
	for last := false; !last; time.Sleep(20 * ms) {
		last = time.Since(o.began) > o.ttl*3/4+100*ms
		for _, r := range all {
			got := r.Snapshot()
			if got.Err == nil && got.Capacity > 0 && r.cancelled.Load() == 0 {
				continue
			}
			time.Sleep(time.Second) // for measureStalls to wake too
			length := o.length + time.Duration(stalled.Load()-o.stalled)
			if *strict || length <= o.ttl*5/12 {
				o.Fatalf("in an outage of %v a member is at %+v, with %d calls cancelled", length, got, r.cancelled.Load())
			}
			o.within(o.ttl, fmt.Sprint("recovery from an outage of ", length), func() bool { return r.Snapshot().Err == nil })
			return
		}
	}
}
