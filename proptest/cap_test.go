package proptest

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/model"
)

func TestTheCapEqualsTheModelCallByCall(t *testing.T) {
	soak(t, "SOAK_CAP_STEPS", "steps of the cap", func(uint64) (steps int, _ error) {
		rapid.Check(t, func(t *rapid.T) {
			capacity := rapid.OneOf(rapid.Int64Range(-1, 6), rapid.SampledFrom([]int64{math.MaxInt64, math.MinInt64})).Draw(t, "capacity")
			c, err := permitgate.NewCap(capacity)
			if rapid.Bool().Draw(t, "from text") {
				c, err = permitgate.ParseCap(fmt.Sprintf(" %d\n", capacity))
			}
			want, made := model.NewCap(capacity)
			if checkCapError(t, err, made, capacity); made != model.OK {
				return
			}
			t.Repeat(map[string]func(*rapid.T){
				"admit": func(t *rapid.T) {
					var result model.Result
					want, result = want.Admit()
					checkCapError(t, c.Admit(), result, capacity)
				},
				"release": func(*rapid.T) {
					c.Release()
					want = want.Release()
				},
				"do": func(t *rapid.T) {
					inside, result := want.Admit()
					ran := false
					checkCapError(t, c.Do(func() error {
						ran = c.Snapshot() == inside.Snapshot()
						return nil
					}), result, capacity)
					if ran != (result == model.OK) {
						t.Fatalf("ran in a slot: %v, but the model says %v", ran, result)
					}
				},
				"": func(t *rapid.T) {
					if steps++; c.Snapshot() != want.Snapshot() || c.Capacity() != want.Capacity() {
						t.Fatalf("%d of %d taken, want %d of %d", c.Snapshot(), c.Capacity(), want.Snapshot(), want.Capacity())
					}
				},
			})
		})
		return steps, nil
	})
}

func checkCapError(t *rapid.T, err error, want model.Result, capacity int64) {
	limit, isLimit := errors.AsType[*permitgate.LimitError](err)
	ok := err == nil
	if want != model.OK {
		overload := want == model.LimitExceeded
		ok = isLimit && errors.Is(err, permitgate.ErrLimitExceeded) && limit.Capacity == capacity &&
			limit.Outstanding == max(0, capacity) &&
			errors.Is(err, permitgate.ErrOverloaded) == overload && errors.Is(err, permitgate.ErrInvalidConfig) != overload
	}
	if !ok {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// A law of the model says that a cap is a gate with no queue.
func TestTheCapPassesAsAGateThatOnlyTries(t *testing.T) {
	Check(t, Subject{New: func(config Config) (Gate, error) {
		c, err := permitgate.NewCap(config.Capacity)
		return Gate{
			TryAcquire: func(int64) (func(), error) {
				if c.Admit() != nil {
					return nil, permitgate.ErrUnavailable
				}
				return c.Release, nil
			},
			Snapshot: func() permitgate.Snapshot {
				n := c.Snapshot()
				return permitgate.Snapshot{Capacity: c.Capacity(), Available: c.Capacity() - n, Active: n, QueueCapacity: config.QueueCapacity}
			},
		}, err
	}})
}
