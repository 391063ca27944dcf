package grpcgate_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

func TestNoCallWaitsWithoutEndAndAChosenBoundStands(t *testing.T) {
	const never = 24 * time.Hour
	for name, test := range map[string]struct {
		patient  bool
		deadline time.Duration
		opts     []grpcgate.Option
		waits    time.Duration
		code     codes.Code
	}{
		"no bound":            {waits: 30 * time.Second, code: codes.ResourceExhausted},
		"a deadline":          {deadline: time.Minute, waits: time.Minute, code: codes.DeadlineExceeded},
		"the limiter's":       {patient: true, waits: time.Hour, code: codes.ResourceExhausted},
		"a longer option":     {opts: []grpcgate.Option{grpcgate.WithMaxWait(time.Minute)}, waits: time.Minute, code: codes.ResourceExhausted},
		"the option is first": {true, time.Minute, []grpcgate.Option{grpcgate.WithMaxWait(time.Second)}, time.Second, codes.ResourceExhausted},
		"no bound, by choice": {opts: []grpcgate.Option{grpcgate.WithMaxWait(0)}, waits: never, code: codes.OK},
	} {
		t.Run(name, func(t *testing.T) {
			inBubbles(t, func(t *testing.T, m method) {
				for _, onServer := range []bool{true, false} {
					g, holder := fullGate()
					var l permitgate.Limiter = g
					if test.patient {
						g, holder = fullGate(permitgate.WithMaxWait(time.Hour))
						l = g
					}
					b := inMemory(t, m, succeed, nil, limitedClient(l, test.opts...)...)
					if onServer {
						b = inMemory(t, m, succeed, limited(l, test.opts...).options())
					}
					ctx, cancel := context.WithCancel(t.Context())
					if test.deadline > 0 {
						ctx, cancel = context.WithTimeout(ctx, test.deadline)
					}
					release, start := time.AfterFunc(never, holder.Release), time.Now()
					_, err := m(ctx, b.client)
					if took := time.Since(start); took != test.waits || status.Code(err) != test.code {
						t.Errorf("on the server: %v; got %v after %v, want %v after %v", onServer, err, took, test.code, test.waits)
					}
					release.Stop()
					cancel()
				}
			})
		})
	}
}

func TestAWaitIsCutShortOnARealConnection(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		g, _ := fullGate()
		serve(t, m, succeed).call("a").want(codes.OK, "")
		serve(t, m, forbidden(t), limited(g, grpcgate.WithMaxWait(time.Millisecond))).call("a").want(codes.ResourceExhausted, overloaded)
		untilLoad(t, g, 1, 0)
	})
}

func TestTheBoundOnTheWaitDoesNotReachTheHandler(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		// A landlord's context derives from the one that bounds the wait.
		b := inMemory(t, m, func(ctx context.Context) error { time.Sleep(time.Hour); return ctx.Err() }, limited(newLandlord()).options())
		if _, err := m(t.Context(), b.client); err != nil {
			t.Error(err)
		}
	})
}

type limiterFunc func(context.Context, permitgate.Request) (permitgate.Grant, error)

func (f limiterFunc) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return f(ctx, r)
}

func invokeNothing(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
	return nil
}

func TestAGrantThatComesAsTheBoundPassesIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPupil()
		late := limiterFunc(func(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
			<-ctx.Done()
			return p.Enter(ctx, r)
		})
		if err := grpcgate.LimitUnaryClient(late)(t.Context(), "/test/Call", nil, nil, nil, invokeNothing); !errors.Is(err, permitgate.ErrWaitTimeout) {
			t.Errorf("got %v", err)
		}
		p.wantResult(t, permitgate.ErrNoResult)
	})
}

func TestACallThatWaitedLeavesNothingOnALongLivedContext(t *testing.T) {
	for _, refusal := range []error{nil, permitgate.ErrQueueFull} {
		var waited <-chan struct{}
		l := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
			waited = ctx.Done()
			return permitgate.Grant{}, refusal
		})
		_ = grpcgate.LimitUnaryClient(l)(t.Context(), "/test/Call", nil, nil, nil, invokeNothing)
		select {
		case <-waited:
		default:
			t.Errorf("after %v, the wait's context is still a live child of the caller's", refusal)
		}
	}
}

// An alert on overload leaves out the callers that gave up by themselves.
func TestAnObserverSeesWhyTheWaitWasCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got string
		g, _ := fullGate(permitgate.WithObserver(permitgate.Observer{
			OnRefuse: func(e permitgate.RefuseEvent) { got = permitgate.OutcomeOf(e.Err) },
		}))
		defer g.Close()
		bounded, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		for want, ctx := range map[string]context.Context{"wait_timeout": t.Context(), "deadline_exceeded": bounded} {
			if _ = grpcgate.LimitUnaryClient(g)(ctx, "/test/Call", nil, nil, nil, invokeNothing); got != want {
				t.Errorf("the observer saw %s, want %s", got, want)
			}
		}
	})
}
