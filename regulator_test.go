package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// callShapes each take one unit, and end with that result if they can carry one.
var callShapes = map[string]func(ctx context.Context, g *permitgate.Gate, result error) error{
	"Do": func(ctx context.Context, g *permitgate.Gate, result error) error {
		return g.Do(ctx, func(context.Context) error { return result })
	},
	"Enter": func(ctx context.Context, g *permitgate.Gate, result error) error {
		grant, err := g.Enter(ctx, permitgate.Request{})
		grant.Finish(result)
		return err
	},
	"Acquire": func(ctx context.Context, g *permitgate.Gate, result error) error {
		permit, err := g.Acquire(ctx)
		permit.Finish(result)
		permit.Release()
		return err
	},
	"TryAcquire": func(_ context.Context, g *permitgate.Gate, result error) error {
		permit, err := g.TryAcquire()
		permit.Finish(result)
		return err
	},
}

func TestARegulatorHearsOfACallBeforeTheObserversAndWhileItHasItsUnits(t *testing.T) {
	for name, call := range callShapes {
		for _, observed := range []bool{false, true} {
			var g *permitgate.Gate
			var log []string
			note := func(what string, args ...any) { log = append(log, fmt.Sprintf(what, args...)) }
			opts := []permitgate.Option{permitgate.WithRegulator(permitgate.Regulator{
				Admit: func(context.Context, permitgate.Request, time.Duration) (permitgate.Admission, error) {
					note("admit with %d active", g.Active())
					return permitgate.Admission{Token: 7}, nil
				},
				Finish: func(_ permitgate.Request, a permitgate.Admission, result error) {
					note("finish %d with %d active: %v", a.Token, g.Active(), result)
				},
			})}
			want := "admit with 1 active, finish 7 with 1 active: boom"
			if observed {
				opts = append(opts, permitgate.WithObserver(permitgate.Observer{
					OnAdmit:   func(permitgate.AdmitEvent) { note("admitted") },
					OnRelease: func(permitgate.ReleaseEvent) { note("released with %d active", g.Active()) },
				}))
				want = strings.Replace(want, ", ", ", admitted, ", 1) + ", released with 0 active"
			}
			g = newGate(t, 1, opts...)
			_ = call(t.Context(), g, errBoom)
			wantEqual(t, name, strings.Join(log, ", "), want)
			wantCounts(t, g, counts{available: 1})
		}
	}
}

func TestAVetoIsOneRefusalAndHoldsNothing(t *testing.T) {
	for name, call := range callShapes {
		var log []string
		g := newGate(t, 1, permitgate.WithRegulator(permitgate.Regulator{
			Admit: func(context.Context, permitgate.Request, time.Duration) (permitgate.Admission, error) {
				return permitgate.Admission{}, errBoom
			},
			Refuse: func(_ context.Context, _ permitgate.Request, _ time.Duration, err error) {
				log = append(log, "regulator: "+err.Error())
			},
			Finish: func(permitgate.Request, permitgate.Admission, error) { log = append(log, "finished") },
		}), permitgate.WithObserver(permitgate.Observer{
			OnAdmit:  func(permitgate.AdmitEvent) { log = append(log, "admitted") },
			OnRefuse: func(e permitgate.RefuseEvent) { log = append(log, "observer: "+e.Err.Error()) },
		}))
		wantError(t, call(t.Context(), g, nil), errBoom)
		wantEqual(t, name, strings.Join(log, ", "), "regulator: boom, observer: boom")
		wantCounts(t, g, counts{available: 1})
	}
}

func TestACallerThatIsToldToAskAgainWaitsAsOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *permitgate.Gate
		var waits []time.Duration
		g = newGate(t, 1, permitgate.WithRegulator(permitgate.Regulator{
			Admit: func(_ context.Context, _ permitgate.Request, wait time.Duration) (permitgate.Admission, error) {
				if waits = append(waits, wait); len(waits) == 3 {
					return permitgate.Admission{}, nil
				}
				time.AfterFunc(time.Second, func() { must(t, g.Resize(1)) })
				return permitgate.Admission{Again: true}, g.SetLimits(permitgate.Limits{Capacity: 0, MaxWeight: 1})
			},
		}))
		must(t, g.Do(t.Context(), func(context.Context) error { return nil }))
		wantEqual(t, "waits", fmt.Sprint(waits), "[0s 1s 2s]")
		wantCounts(t, g, counts{available: 1})
	})
}

func TestTheWorkRunsUnderTheRegulatorsContextWhichComesBackAtTheEnd(t *testing.T) {
	type key struct{}
	work, finished := context.WithValue(t.Context(), key{}, true), 0
	g := newGate(t, 1, permitgate.WithRegulator(permitgate.Regulator{
		Admit: func(context.Context, permitgate.Request, time.Duration) (permitgate.Admission, error) {
			return permitgate.Admission{Context: work}, nil
		},
		Finish: func(_ permitgate.Request, a permitgate.Admission, _ error) {
			finished++
			wantEqual(t, "context at the end", a.Context, work)
		},
	}))
	check := func(ctx context.Context) error { wantEqual(t, "context", ctx, work); return nil }
	must(t, g.Do(t.Context(), check))
	must(t, permitgate.Run(t.Context(), struct{ permitgate.Limiter }{g}, permitgate.Request{}, check))
	ctx, permit, err := permitgate.Acquire(t.Context(), g, permitgate.Request{})
	must(t, err)
	permit.Finish(check(ctx))
	wantEqual(t, "calls finished", finished, 3)
}

func TestAPanicInARegulatorOrAnObserverOfItsGateLeaksNothing(t *testing.T) {
	for _, call := range callShapes {
		for _, exit := range abruptExits {
			for _, where := range []string{"Admit", "OnAdmit", "Finish"} {
				open := 0 // admissions that the regulator has not seen end
				reach := func(place string) {
					if place == where {
						exit.now()
					}
				}
				g := newGate(t, 1, permitgate.WithTracking(), permitgate.WithRegulator(permitgate.Regulator{
					Admit: func(context.Context, permitgate.Request, time.Duration) (permitgate.Admission, error) {
						reach("Admit")
						open++
						return permitgate.Admission{}, nil
					},
					Finish: func(permitgate.Request, permitgate.Admission, error) { open--; reach("Finish") },
				}), permitgate.WithObserver(permitgate.Observer{OnAdmit: func(permitgate.AdmitEvent) { reach("OnAdmit") }}))
				exit.ends(t, func() { _ = call(t.Context(), g, nil) })
				wantCounts(t, g, counts{available: 1})
				wantEqual(t, "admissions and holders left", open+len(g.Holders()), 0)
			}
		}
	}
}

func TestBadLimitsAreRefusedByNameAndChangeNothing(t *testing.T) {
	g := newGate(t, 2)
	for want, limits := range map[string]permitgate.Limits{
		"Capacity must be at least 0, got -1":  {Capacity: -1},
		"MaxWeight must be at least 0, got -2": {Capacity: 5, MaxWeight: -2},
	} {
		err := g.SetLimits(limits)
		wantError(t, err, permitgate.ErrInvalidConfig)
		wantMessage(t, err, want)
	}
	wantCounts(t, g, counts{available: 2})
}

func TestARefusalIsTheErrorForWhoeverOutweighsTheCapacity(t *testing.T) {
	down := errors.New("down")
	for _, c := range []struct {
		limits permitgate.Limits
		want   [3]error // by weight, from 1
	}{
		{permitgate.Limits{Refusal: down}, [3]error{down, down, down}},
		{permitgate.Limits{Capacity: 1, MaxWeight: 2, Refusal: down}, [3]error{nil, down, permitgate.ErrTooHeavy}},
	} {
		g, _ := permitgate.New(4)
		if err := g.SetLimits(c.limits); err != nil {
			t.Fatal(err)
		}
		for i, want := range c.want {
			if err := g.DoN(t.Context(), int64(i+1), func(context.Context) error { return nil }); !errors.Is(err, want) {
				t.Errorf("under %+v a weight of %d got %v, want %v", c.limits, i+1, err, want)
			}
		}
	}
}
