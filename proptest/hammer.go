package proptest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

const (
	hammerGates   = 4
	hammerWorkers = 24
	stallLimit    = 30 * time.Second // with no call returning
)

// An anvil is a gate under the hammer, with a count that owes nothing to it.
type anvil struct {
	call.Gate
	config     call.Config // its capacity and queue capacity are the largest that the gate is given
	priorities []int8

	// held rises after each admission and falls before each release, so it never
	// exceeds what is really held.
	held atomic.Int64

	// limit is replaced before and after each resize. A caller that sees the
	// same pointer before and after its admission knows what bounded it.
	limit atomic.Pointer[int64]

	controlled sync.Mutex // one reconfiguration at a time
}

// hammer has each worker make that many calls, on gates picked at random, and
// returns the calls made.
func (k *kit) hammer(seed uint64, callsEach int) (int, error) {
	roll := dice(rand.New(rand.NewPCG(seed, 0)).IntN)
	anvils := make([]*anvil, hammerGates)
	for i := range anvils {
		config := k.config(roll, []int64{1, 3, 8, 5}[i])
		config.InitialTokens = config.Capacity
		gate, err := k.open(config)
		if err != nil {
			return 0, err
		}
		if gate.Stop != nil {
			defer gate.Stop()
		}
		anvils[i] = &anvil{Gate: gate, config: config, priorities: k.priorities(roll)}
		anvils[i].limit.Store(&config.Capacity)
	}

	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	var calls atomic.Int64
	go watch(ctx, &calls, fail)
	var workers sync.WaitGroup
	for w := range hammerWorkers {
		roll := dice(rand.New(rand.NewPCG(seed, uint64(w+1))).IntN)
		workers.Go(func() {
			for i := 0; i < callsEach && ctx.Err() == nil; i++ {
				if err := k.strike(ctx, pick(roll, anvils...), roll); err != nil {
					fail(err)
				}
				calls.Add(1)
			}
		})
	}
	workers.Wait()

	for _, a := range anvils {
		if err := k.checkIdle(ctx, a); err != nil {
			fail(fmt.Errorf("%v: %w", a.config, err))
		}
	}
	if err := context.Cause(ctx); err != nil {
		return int(calls.Load()), fmt.Errorf("hammer with -rapid.seed=%d: %w", seed, err)
	}
	return int(calls.Load()), nil
}

func watch(ctx context.Context, calls *atomic.Int64, fail func(error)) {
	for seen := int64(-1); seen != calls.Load(); {
		seen = calls.Load()
		select {
		case <-ctx.Done():
			return
		case <-time.After(stallLimit):
		}
	}
	fail(errors.New("no call returns: a wake-up or a permit was lost"))
}

func (k *kit) strike(ctx context.Context, a *anvil, roll dice) error {
	switch {
	case roll.oneIn(50) && a.controlled.TryLock():
		defer a.controlled.Unlock()
		return k.reconfigure(a, roll)
	case roll.oneIn(10) && k.has(call.Snapshot):
		s := model.Snapshot(a.Snapshot())
		if s.Pending > a.config.QueueCapacity {
			return fmt.Errorf("the queue has outgrown its largest bound: %v", call.Describe(s))
		}
		return invariant(call.Reply{Snapshot: s})
	case roll.oneIn(20) && k.has(call.Backlog):
		if units, heaviest := a.Backlog(); heaviest < min(1, units) || heaviest > min(units, a.config.Capacity) || units > hammerWorkers*heaviest {
			return fmt.Errorf("the backlog is %d units, of which the heaviest waiter has %d", units, heaviest)
		}
		return nil
	case a.Own != nil && roll.oneIn(10):
		return a.shrinkAgainstRelease(ctx, roll)
	case roll.oneIn(3):
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(roll(200))*time.Microsecond)
		defer cancel()
		if k.has(call.Drain) && roll.oneIn(10) {
			return expect(call.Classify(ctx, a.Drain(ctx)), model.OK, model.ContextDone)
		}
	}
	return k.visit(ctx, a, roll)
}

// visit takes a permit, if it can, and holds it for a moment.
func (k *kit) visit(ctx context.Context, a *anvil, roll dice) error {
	weight := int64(1)
	if k.Weights && roll.oneIn(2) {
		weight = roll.upTo(a.config.Capacity)
	}
	if a.config.MaxWeight > 0 && !k.Validation {
		weight = min(weight, a.config.MaxWeight)
	}
	limit, try := a.limit.Load(), a.Acquire == nil || a.TryAcquire != nil && roll.oneIn(5)
	release, err := a.take(ctx, pick(roll, a.priorities...), weight, try)
	if reply := call.Admission(ctx, release, err); reply != (call.Reply{}) {
		return expect(reply, a.failures(weight, try)...)
	}

	held := a.held.Add(weight)
	if a.limit.Load() != limit {
		limit = &a.config.Capacity
	}
	for range roll(3) {
		runtime.Gosched()
	}
	a.held.Add(-weight)
	release()
	if k.DoubleRelease && roll.oneIn(8) {
		release()
	}
	if most := a.config.MaxWeight; most > 0 && weight > most {
		return fmt.Errorf("%d units were admitted under a max weight of %d", weight, most)
	}
	if ranAlone := a.config.RunsAlone && held == weight; held > *limit+a.config.Loan.Most && !ranAlone {
		return fmt.Errorf("%d units were held under a capacity of %d", held, *limit)
	}
	return nil
}

// shrinkAgainstRelease leaves it to checkIdle, and to the other holders' count, to find
// units that were lost or returned twice.
func (a *anvil) shrinkAgainstRelease(ctx context.Context, roll dice) error {
	weight := roll.upTo(a.config.Capacity)
	permit, err := a.Own.AcquireN(ctx, weight)
	if err != nil {
		return expect(call.Classify(ctx, err), a.failures(weight, false)...)
	}
	var racers sync.WaitGroup
	for range 2 {
		kept := int64(roll(int(weight)))
		racers.Go(func() { permit.Shrink(kept) })
	}
	runtime.Gosched()
	permit.Release()
	racers.Wait()
	return nil
}

func (a *anvil) take(ctx context.Context, priority int8, weight int64, try bool) (func(), error) {
	if try {
		return a.TryAcquire(weight)
	}
	return a.AcquireAt(ctx, priority, weight)
}

// failures lists the ways in which a call may fail, whatever the others do.
func (a *anvil) failures(weight int64, try bool) []model.Result {
	allowed := []model.Result{model.ContextDone, model.QueueFull, model.WaitTimeout, model.Reset}
	if a.config.MaxWeight == 0 || try {
		allowed = append(allowed, model.Unavailable)
	}
	if weight > a.config.MaxWeight {
		allowed = append(allowed, model.TooHeavy)
	}
	if a.config.Shedding {
		allowed = append(allowed, model.Shed)
	}
	return allowed
}

// reconfigure resets or shrinks the gate or its queue, and puts it back as it was.
func (k *kit) reconfigure(a *anvil, roll dice) error {
	full := a.config.Capacity
	switch {
	case k.allows(a.config, call.Resize) && roll.oneIn(2):
		capacity := roll.upTo(full)
		if (k.Validation || a.config.MaxWeight > 0) && roll.oneIn(4) {
			capacity = 0
		}
		err := a.Resize(capacity)
		a.limit.Store(&capacity)
		for range 1 + roll(20) {
			runtime.Gosched()
		}
		a.limit.Store(&full)
		return errors.Join(err, a.Resize(full))
	case k.has(call.ResizeQueue) && roll.oneIn(2):
		err := a.ResizeQueue(min(roll(8), a.config.QueueCapacity))
		for range 1 + roll(20) {
			runtime.Gosched()
		}
		return errors.Join(err, a.ResizeQueue(a.config.QueueCapacity))
	case k.has(call.ResetAvailable) && k.has(call.Refill) && roll.oneIn(2):
		err := a.ResetAvailable(call.ErrReason, int64(roll(3)))
		runtime.Gosched()
		a.Refill(full)
		return err
	case k.has(call.Reset):
		return a.Reset(call.ErrReason)
	}
	return nil
}

// checkIdle shows that the gate has exactly its capacity to give once all have left.
func (k *kit) checkIdle(ctx context.Context, a *anvil) error {
	idle, _ := a.config.Model()
	if k.has(call.Snapshot) {
		if got := model.Snapshot(a.Snapshot()); got != idle.Snapshot() {
			return fmt.Errorf("with every caller gone, the snapshot is %v", call.Describe(got))
		}
	}
	if k.has(call.Backlog) {
		if units, heaviest := a.Backlog(); units != 0 || heaviest != 0 {
			return fmt.Errorf("with every caller gone, the backlog is %d units and the heaviest %d", units, heaviest)
		}
	}
	for unit := range a.config.Capacity {
		release, err := a.take(ctx, 0, 1, k.has(call.Try))
		if err != nil {
			return fmt.Errorf("with every caller gone, unit %d was refused: %w", unit+1, err)
		}
		defer release()
	}
	if k.has(call.Try) {
		if release, err := a.TryAcquire(1); err == nil {
			release()
			return errors.New("with every caller gone, a unit above the capacity was granted")
		}
	}
	return nil
}

func expect(got call.Reply, allowed ...model.Result) error {
	if got.Fault != "" || !slices.Contains(allowed, got.Result) {
		return fmt.Errorf("a call gave %v", got)
	}
	return nil
}
