package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
)

// A link is a limiter that writes down what happens to it.
type link struct {
	name    string
	log     *[]string
	refusal error
	learns  bool
	cancel  context.CancelCauseFunc // of its latest grant, if cancels is set
	cancels bool
}

func (l *link) note(format string, args ...any) {
	*l.log = append(*l.log, l.name+" "+fmt.Sprintf(format, args...))
}

func (l *link) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	if l.refusal != nil {
		return permitgate.Grant{}, l.refusal
	}
	l.note("admits %s", r.Key)
	grant := permitgate.Grant{Owner: l, Request: r}
	if l.cancels {
		grant.Context, l.cancel = context.WithCancelCause(ctx)
	}
	return grant, nil
}

func (l *link) Finish(_ permitgate.Request, _ int64, result error) { l.note("hears %v", result) }
func (l *link) Shrink(weight int64)                                { l.note("shrinks to %d", weight) }
func (l *link) Learns() bool                                       { return l.learns }
func (l *link) Screen(permitgate.Request) error                    { return l.refusal }

func threeLinks() (a, b, c *link, chain permitgate.Limiter, log func() string) {
	var lines []string
	a, b, c = &link{name: "a", log: &lines}, &link{name: "b", log: &lines}, &link{name: "c", log: &lines}
	return a, b, c, permitgate.Chain(a, b, c), func() string { return strings.Join(lines, ", ") }
}

func TestAChainTakesInOrderAndReleasesInReverseWithTheResult(t *testing.T) {
	_, _, _, chain, log := threeLinks()
	wantError(t, permitgate.Run(t.Context(), chain, permitgate.Request{Key: "k"}, func(context.Context) error { return errBoom }), errBoom)
	wantEqual(t, "log", log(), "a admits k, b admits k, c admits k, c hears boom, b hears boom, a hears boom")
}

func TestARefusalInAChainHoldsNothingAndTeachesNothing(t *testing.T) {
	_, _, c, chain, log := threeLinks()
	c.refusal = permitgate.ErrQueueFull
	grant, err := chain.Enter(t.Context(), permitgate.Request{Key: "k"})
	wantEqual(t, "error", err, permitgate.ErrQueueFull)
	wantEqual(t, "grant", grant, permitgate.Grant{})
	wantEqual(t, "log", log(), fmt.Sprintf("a admits k, b admits k, b hears %v, a hears %[1]v", permitgate.ErrNoResult))
}

func TestAShrinkReachesEveryLinkWithEverLowerWeights(t *testing.T) {
	a, _, _, _, log := threeLinks()
	g := newGate(t, 9)
	_, permit, err := permitgate.Acquire(t.Context(), permitgate.Chain(a, g, oneShot{}), permitgate.Request{Key: "k", Weight: 5})
	must(t, err)
	for _, weight := range []int64{5, 3, 4, 3, -1, 1} {
		permit.Shrink(weight)
	}
	wantCounts(t, g, counts{available: 8, active: 1})
	permit.Finish(nil)
	permit.Shrink(0)
	wantCounts(t, g, counts{available: 9})
	wantEqual(t, "log", log(), "a admits k, a shrinks to 3, a shrinks to 1, a hears <nil>")
}

// oneShot has an owner that cannot shrink.
type oneShot struct{}

func (oneShot) Enter(_ context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return permitgate.Grant{Owner: permitgate.OwnerFunc(func(error) {}), Request: r}, nil
}

func TestAnyLinkCanCancelTheWork(t *testing.T) {
	for i := range 3 {
		for _, all := range []bool{false, true} {
			a, b, c, chain, _ := threeLinks()
			a.cancels, b.cancels, c.cancels = all, all, all
			canceller := []*link{a, b, c}[i]
			canceller.cancels = true
			wantError(t, permitgate.Run(t.Context(), chain, permitgate.Request{}, func(ctx context.Context) error {
				must(t, ctx.Err())
				canceller.cancel(errBoom)
				return context.Cause(ctx)
			}), errBoom)
		}
	}
}

func TestAWaitThatAnEarlierLinkEndsIsARefusalAndNotTheCallersLeaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _, _, _, _ := threeLinks()
		a.cancels = true
		g := newGate(t, 1)
		hold(t, g, 1)
		result := make(chan error)
		enter := func(ctx context.Context) {
			go func() {
				_, err := permitgate.Chain(a, g).Enter(ctx, permitgate.Request{})
				result <- err
			}()
			synctest.Wait()
		}
		enter(t.Context())
		a.cancel(errBoom)
		err := <-result
		wantError(t, err, permitgate.ErrOverloaded, errBoom)
		wantEqual(t, "matches Canceled", errors.Is(err, context.Canceled), false)

		ctx, leave := context.WithCancel(t.Context())
		enter(ctx)
		leave()
		wantError(t, <-result, context.Canceled)
	})
}

func TestAChainLearnsAndScreensIfAnyLinkDoes(t *testing.T) {
	for i := range 3 {
		a, b, c, chain, _ := threeLinks()
		wantEqual(t, "Learns", chain.(permitgate.Learner).Learns(), false)
		must(t, chain.(permitgate.Screener).Screen(permitgate.Request{}))
		l := []*link{a, b, c}[i]
		l.learns, l.refusal = true, errBoom
		wantEqual(t, "Learns", chain.(permitgate.Learner).Learns(), true)
		wantError(t, chain.(permitgate.Screener).Screen(permitgate.Request{}), errBoom)
	}
}

func TestAPanicInALaterLinkLeaksNothingOfAnEarlierOne(t *testing.T) {
	for _, exit := range abruptExits {
		for _, observer := range []permitgate.Observer{
			{OnAdmit: func(permitgate.AdmitEvent) { exit.now() }},
			{OnRelease: func(permitgate.ReleaseEvent) { exit.now() }},
		} {
			first, second := newGate(t, 1), newGate(t, 1, permitgate.WithObserver(observer))
			exit.ends(t, func() {
				_ = permitgate.Run(t.Context(), permitgate.Chain(first, second), permitgate.Request{}, func(context.Context) error { return nil })
			})
			wantCounts(t, first, counts{available: 1})
			wantCounts(t, second, counts{available: 1})
		}
	}
}

func TestAnEmptyChainAdmitsAndOneWithANilLimiterRefuses(t *testing.T) {
	work := func(context.Context) error { return errBoom }
	wantError(t, permitgate.Run(t.Context(), permitgate.Chain(), permitgate.Request{}, work), errBoom)
	g := newGate(t, 1)
	wantError(t, permitgate.Run(t.Context(), permitgate.Chain(g, nil), permitgate.Request{}, work), permitgate.ErrInvalidConfig)
	wantCounts(t, g, counts{available: 1})
}
