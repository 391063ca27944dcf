// Package twin drives a real bulkhead in the terms of package model, for the
// tests that compare the two.
package twin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/bulkhead/internal/model"
)

// A Bulkhead is a keyed bulkhead whose functions read a table of terms.
type Bulkhead struct {
	*bulkhead.Bulkhead
	terms atomic.Pointer[map[string]model.Terms]
}

// New makes the bulkhead that c describes.
func New(c model.Config) (b *Bulkhead, err error) {
	b = new(Bulkhead)
	b.SetTerms(nil)
	opts := []bulkhead.Option{
		bulkhead.WithQueueCapacity(c.Key.QueueCapacity), bulkhead.WithMaxKeys(c.MaxKeys),
		bulkhead.WithCapacityOf(func(key string) int64 { return b.Terms()[key].Capacity }),
	}
	if !c.Gathering {
		opts = append(opts, bulkhead.WithMaxBypass(c.Key.MaxBypass))
	}
	if c.HasTotal {
		opts = append(opts, bulkhead.WithTotal(c.Total.Capacity), bulkhead.WithTotalQueueCapacity(c.Total.QueueCapacity))
	}
	if c.FairShare {
		opts = append(opts, bulkhead.WithFairShare(func(key string) int64 { return b.Terms()[key].Share }))
	}
	if c.Shedding {
		opts = append(opts, bulkhead.WithShedding())
	}
	if c.MaxWait > 0 {
		opts = append(opts, bulkhead.WithMaxWait(c.MaxWait))
	}
	if c.TotalWait > 0 {
		opts = append(opts, bulkhead.WithTotalMaxWait(c.TotalWait))
	}
	b.Bulkhead, err = bulkhead.NewKeyed(c.Key.Capacity, opts...)
	return b, err
}

// SetTerms replaces the table.
func (b *Bulkhead) SetTerms(terms map[string]model.Terms) { b.terms.Store(&terms) }

// Terms returns the table.
func (b *Bulkhead) Terms() map[string]model.Terms { return *b.terms.Load() }

// A Call is the fate of one request. The zero Call has not returned.
type Call struct {
	returned atomic.Bool
	outcome  model.Outcome
	keyLimit bool
	permit   *permitgate.Permit
}

// Make carries out a request, and blocks for as long as it waits.
func (b *Bulkhead) Make(ctx context.Context, c *Call, r model.Request) {
	if r.Age > 0 { // such a call takes its priority from its request too
		origin := permitgate.Origin{Priority: permitgate.Priority(r.Priority), Began: time.Now().Add(-r.Age)}
		ctx, r.Priority = context.WithValue(ctx, permitgate.OriginKey{}, &origin), 0
	}
	var err error
	if r.Try {
		c.permit, err = b.TryAcquireN(r.Key, r.Weight)
	} else {
		_, c.permit, err = permitgate.Acquire(ctx, b, permitgate.Request{Key: r.Key, Weight: r.Weight, Priority: permitgate.Priority(r.Priority)})
	}
	c.outcome, c.keyLimit = OutcomeOf(err)
	c.returned.Store(true)
}

// Holds reports whether the call was admitted and has not been released.
func (c *Call) Holds() bool { return c.returned.Load() && c.outcome == model.Holding }

// Release gives back the units of a call that holds.
func (c *Call) Release() {
	c.outcome = model.Released
	c.permit.Release()
}

// Shrink gives back all but that many units, at least 1, of a call that holds.
func (c *Call) Shrink(weight int64) { c.permit.Shrink(weight) }

// Agrees reports whether the call stands as the model's does.
func (c *Call) Agrees(want model.Call) bool {
	if !c.returned.Load() {
		return want.Waits()
	}
	return c.outcome == want.Outcome && c.keyLimit == want.KeyLimit
}

func (c *Call) String() string {
	if !c.returned.Load() {
		return "waiting"
	}
	return fmt.Sprintf("%s (key limit %v)", c.outcome, c.keyLimit)
}

// OutcomeOf translates the error of an acquire.
func OutcomeOf(err error) (outcome model.Outcome, keyLimit bool) {
	for _, known := range []struct {
		err     error
		outcome model.Outcome
	}{
		{nil, model.Holding}, {context.Canceled, model.Cancelled}, {permitgate.ErrClosed, model.Closed},
		{permitgate.ErrReset, model.WasReset}, {permitgate.ErrShrunk, model.Shrunk}, {permitgate.ErrTooHeavy, model.TooHeavy},
		{bulkhead.ErrTooManyKeys, model.TooManyKeys}, {permitgate.ErrUnavailable, model.Unavailable},
		{permitgate.ErrQueueFull, model.QueueFull}, {permitgate.ErrShed, model.Shed}, {permitgate.ErrWaitTimeout, model.TimedOut},
	} {
		if errors.Is(err, known.err) {
			return known.outcome, errors.Is(err, permitgate.ErrKeyLimit)
		}
	}
	return model.Outcome(err.Error()), false
}

const (
	sumFormat       = "%d active, %d pending"
	partitionFormat = "; %s has %d of %d and %d pending"
)

// Describe gives the bulkhead's levels and those of its keys in use.
func (b *Bulkhead) Describe() string {
	levels := b.Levels()
	text := fmt.Sprintf(sumFormat, levels.Active, levels.Pending)
	for _, p := range b.Partitions() {
		text += fmt.Sprintf(partitionFormat, p.Key, p.Active, p.Capacity, p.Pending)
	}
	return text
}

// Describe gives what [Bulkhead.Describe] should.
func Describe(s model.State) string {
	active, pending := s.Load()
	text := fmt.Sprintf(sumFormat, active, pending)
	for _, key := range s.Keys() {
		capacity, active, pending := s.Partition(key)
		text += fmt.Sprintf(partitionFormat, key, active, capacity, pending)
	}
	return text
}
