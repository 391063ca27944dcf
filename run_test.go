package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/twopc"
)

// A limiterFunc is a limiter of the user's own.
type limiterFunc func(context.Context, permitgate.Request) (permitgate.Grant, error)

func (f limiterFunc) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return f(ctx, r)
}

// granting returns a limiter that always makes that grant.
func granting(grant permitgate.Grant) permitgate.Limiter {
	return limiterFunc(func(context.Context, permitgate.Request) (permitgate.Grant, error) { return grant, nil })
}

// results is an owner that keeps what it is told.
type results []string

func (told *results) Finish(r permitgate.Request, token int64, result error) {
	*told = append(*told, fmt.Sprint(r.Key, " ", token, " ", result))
}

func (told *results) limiter() permitgate.Limiter {
	return granting(permitgate.Grant{Owner: told, Request: permitgate.Request{Key: "k"}, Token: 7})
}

func (told *results) were(t *testing.T, want error) {
	t.Helper()
	wantEqual(t, "results", fmt.Sprint(*told), fmt.Sprint("[k 7 ", want, "]"))
	*told = nil
}

func TestRunTellsTheLimiterHowTheWorkEnded(t *testing.T) {
	var told results
	for _, result := range []error{nil, errBoom} {
		err := permitgate.Run(t.Context(), told.limiter(), permitgate.Request{}, func(context.Context) error { return result })
		wantEqual(t, "error", err, result)
		told.were(t, result)
	}
	for _, exit := range abruptExits {
		exit.ends(t, func() {
			_ = permitgate.Run(t.Context(), told.limiter(), permitgate.Request{}, func(context.Context) error { exit.now(); return nil })
		})
		told.were(t, permitgate.ErrNoResult)
	}
}

func TestOnlyTheFirstEndOfAPermitReachesItsLimiter(t *testing.T) {
	var told results
	_, p, err := permitgate.Acquire(t.Context(), told.limiter(), permitgate.Request{})
	must(t, err)
	together(4, func(int) { p.Finish(errBoom) })
	p.Release()
	told.were(t, errBoom)

	_, p, err = permitgate.Acquire(t.Context(), told.limiter(), permitgate.Request{})
	must(t, err)
	p.Release()
	p.Finish(nil)
	told.were(t, permitgate.ErrNoResult)
}

func TestAnOwnerMayReleaseThePermitThatItIsFinishing(t *testing.T) {
	var p *permitgate.Permit
	calls := 0
	owner := permitgate.OwnerFunc(func(error) { calls++; p.Release() })
	_, p, err := permitgate.Acquire(t.Context(), granting(permitgate.Grant{Owner: owner}), permitgate.Request{})
	must(t, err)
	p.Release()
	wantEqual(t, "calls", calls, 1)
}

func TestWorkRunsUnderTheGrantsContextOrElseTheCallers(t *testing.T) {
	own, cancel := context.WithCancel(t.Context())
	defer cancel()
	for want, grant := range map[context.Context]permitgate.Grant{own: {Context: own}, t.Context(): {}} {
		must(t, permitgate.Run(t.Context(), granting(grant), permitgate.Request{}, func(ctx context.Context) error {
			wantEqual(t, "Run's context", ctx, want)
			return nil
		}))
		ctx, p, err := permitgate.Acquire(t.Context(), granting(grant), permitgate.Request{})
		must(t, err)
		wantEqual(t, "Acquire's context", ctx, want)
		p.Release()
	}
}

func TestARefusalOrANilLimiterRunsNothing(t *testing.T) {
	refusing := limiterFunc(func(context.Context, permitgate.Request) (permitgate.Grant, error) {
		return permitgate.Grant{}, errBoom
	})
	for want, l := range map[error]permitgate.Limiter{errBoom: refusing, permitgate.ErrInvalidConfig: nil} {
		wantError(t, permitgate.Run(t.Context(), l, permitgate.Request{}, func(context.Context) error {
			t.Error("the work ran")
			return nil
		}), want)
		ctx, p, err := permitgate.Acquire(t.Context(), l, permitgate.Request{})
		wantRefusal(t, want)(p, err)
		wantEqual(t, "context", ctx, t.Context())
	}
}

func TestRunOnAGateKeepsTheRequestsWeightAndPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 3)
		p := hold(t, g, 3)
		var order []string
		for _, r := range []permitgate.Request{{}, {Weight: 3, Priority: permitgate.PriorityHigh}} {
			go func() {
				_ = permitgate.Run(t.Context(), g, r, func(context.Context) error {
					order = append(order, fmt.Sprint(r.Priority, ":", g.Active()))
					return nil
				})
			}()
			synctest.Wait()
		}
		p.Release()
		synctest.Wait()
		wantEqual(t, "priorities and units", fmt.Sprint(order), "[64:3 0:1]")
	})
}

func TestOutcomeOfNamesTheMostTellingMatch(t *testing.T) {
	_, badCap := permitgate.NewCap(0)
	for want, err := range map[string]error{
		"admitted":          nil,
		"reset":             errors.Join(permitgate.ErrQueueFull, permitgate.ErrReset),
		"key_limit":         errors.Join(permitgate.ErrShed, permitgate.ErrKeyLimit),
		"shed":              permitgate.ErrShed,
		"unavailable":       permitgate.ErrUnavailable,
		"queue_full":        fmt.Errorf("wrapped: %w", permitgate.ErrQueueFull),
		"wait_timeout":      permitgate.ErrWaitTimeout,
		"limit_exceeded":    badCap,
		"too_many_keys":     bulkhead.ErrTooManyKeys,
		"canceled":          context.Canceled,
		"deadline_exceeded": context.DeadlineExceeded,
		"closed":            permitgate.ErrClosed,
		"too_heavy":         permitgate.ErrShrunk,
		"invalid_weight":    permitgate.ErrInvalidWeight,
		"duplicate_id":      twopc.ErrDuplicateID,
		"other":             errBoom,
	} {
		wantEqual(t, fmt.Sprint("the outcome of ", err), permitgate.OutcomeOf(err), want)
	}
}
