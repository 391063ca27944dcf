package etcdgate

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

func TestTheWorksContextEndsWithTheCallersTheTenureOrTheCall(t *testing.T) {
	type key struct{}
	for name, c := range map[string]struct {
		end   func(p *process, cancel context.CancelCauseFunc, grant permitgate.Grant)
		cause error
	}{
		"the caller's": {func(_ *process, cancel context.CancelCauseFunc, _ permitgate.Grant) { cancel(errSimulated) }, errSimulated},
		"the tenure":   {func(p *process, _ context.CancelCauseFunc, _ permitgate.Grant) { p.kill() }, ErrCutOff},
		"the call":     {func(_ *process, _ context.CancelCauseFunc, g permitgate.Grant) { g.Finish(nil) }, context.Canceled},
	} {
		for how, derive := range map[string]func(context.Context) (context.Context, context.CancelFunc){
			"untouched": func(ctx context.Context) (context.Context, context.CancelFunc) { return ctx, func() {} },
			"a child":   context.WithCancel,
		} {
			t.Run(name+", "+how, func(t *testing.T) {
				simulate(t, 1, ttl, func(s *sim) {
					p, deadline := s.join(), time.Now().Add(time.Hour)
					parent, stop := context.WithDeadline(context.WithValue(s.ctx, key{}, "value"), deadline)
					defer stop()
					parent, cancel := context.WithCancelCause(parent)
					defer cancel(nil)
					grant, err := p.Enter(parent, permitgate.Request{})
					wantError(s, err, nil)
					ctx, stop := derive(grant.Context)
					defer stop()
					wantError(s, ctx.Err(), nil)

					c.end(p, cancel, grant)
					synctest.Wait()
					wantError(s, ctx.Err(), context.Canceled)
					wantError(s, context.Cause(ctx), c.cause)
					<-ctx.Done()
					if got, _ := ctx.Deadline(); got != deadline || ctx.Value(key{}) != "value" {
						s.Fatalf("its deadline is %v, and its value %v", got, ctx.Value(key{}))
					}
				})
			})
		}
	}
}

func TestAContextThatIsFirstUsedAfterFinishReportsWhatEndedItFirst(t *testing.T) {
	for name, c := range map[string]struct {
		before     func(*process)
		err, cause error
	}{
		"Finish":                {func(*process) {}, context.Canceled, context.Canceled},
		"the caller's deadline": {func(*process) { time.Sleep(time.Minute) }, context.DeadlineExceeded, errSimulated},
		"the tenure":            {func(p *process) { p.kill() }, context.Canceled, ErrCutOff},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, ttl, func(s *sim) {
				p := s.join()
				parent, cancel := context.WithTimeoutCause(s.ctx, time.Second, errSimulated)
				defer cancel()
				grant, err := p.Enter(parent, permitgate.Request{})
				wantError(s, err, nil)
				c.before(p)
				synctest.Wait()
				grant.Finish(nil)
				<-parent.Done()
				wantError(s, grant.Context.Err(), c.err)
				wantError(s, context.Cause(grant.Context), c.cause)
			})
		})
	}
}

// A goroutine would pass the cancellation on some time after the parent's Finish.
func TestChildrenOfTheWorksContextNeedNoGoroutine(t *testing.T) {
	type key struct{}
	grant, err := alone(t).Enter(t.Context(), permitgate.Request{})
	wantError(t, err, nil)
	plain, cancel := context.WithCancel(grant.Context)
	defer cancel()
	timed, cancel := context.WithTimeout(context.WithValue(grant.Context, key{}, 1), time.Hour)
	defer cancel()
	grant.Finish(nil)
	wantError(t, plain.Err(), context.Canceled)
	wantError(t, timed.Err(), context.Canceled)
}

func TestGoroutinesThatRaceTheEndOfAContextAgreeOnIt(t *testing.T) {
	simulate(t, 1, ttl, func(s *sim) {
		p := s.join()
		for range 200 {
			grant, err := p.Enter(s.ctx, permitgate.Request{})
			wantError(s, err, nil)
			var users sync.WaitGroup
			for _, ctx := range []context.Context{grant.Context, grant.Context, grant.Context} {
				users.Go(func() {
					done := ctx.Done()
					if <-done; ctx.Err() != context.Canceled || ctx.Done() != done {
						s.Errorf("%v ended with %v, or has two channels", ctx, ctx.Err())
					}
				})
			}
			users.Go(func() { grant.Finish(nil) })
			users.Wait()
		}
		if p.roster.first != nil {
			s.Fatal("a call that has ended is still listed")
		}
	})
}

func TestPrintingTheWorksContextReadsNoFieldsOfTheCallers(t *testing.T) {
	type plain struct{ context.Context }
	_ = alone(t).Do(plain{t.Context()}, func(ctx context.Context) error {
		if got := fmt.Sprint(ctx); got != "etcdgate.plain.WithShare" {
			t.Errorf("it prints as %q", got)
		}
		return nil
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// On a server with timeouts, httpgate waits under a lazy context of its own.
func TestWorkBehindHTTPGateOutlastsTheBoundOnItsWaitAndEndsWithTheTenure(t *testing.T) {
	for name, guard := range map[string]func(*Member, func(context.Context)) func(*http.Request){
		"Limit": func(m *Member, work func(context.Context)) func(*http.Request) {
			h := httpgate.Limit(m)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { work(r.Context()) }))
			return func(r *http.Request) { h.ServeHTTP(httptest.NewRecorder(), r) }
		},
		"LimitTransport": func(m *Member, work func(context.Context)) func(*http.Request) {
			transport := httpgate.LimitTransport(m, roundTripper(func(r *http.Request) (*http.Response, error) {
				work(r.Context())
				return nil, io.EOF
			}))
			return func(r *http.Request) { _, _ = transport.RoundTrip(r) } //nolint:bodyclose // there is no response
		},
	} {
		for _, wait := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprint(name, " after ", wait), func(t *testing.T) {
				simulate(t, 1, ttl, func(s *sim) {
					p, causes := s.join(), make(chan error, 2)
					send := guard(p.Member, func(ctx context.Context) {
						<-ctx.Done()
						causes <- context.Cause(ctx)
					})
					ctx := context.WithValue(s.ctx, http.ServerContextKey, &http.Server{WriteTimeout: 4 * time.Second})
					request := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
					p.start(1, wait)
					s.running.Go(func() { send(request) })
					synctest.Wait()

					start := time.Now()
					if send(request); time.Since(start) != 3*time.Second {
						s.Fatalf("a second request waited for %v", time.Since(start))
					}
					if time.Sleep(ttl); len(causes) > 0 {
						s.Fatalf("the work ended with %v", <-causes)
					}
					p.set(faults{cut: true})
					wantError(s, <-causes, ErrCutOff)
					if synctest.Wait(); p.Snapshot().Active != 0 || p.roster.first != nil {
						s.Fatalf("the member is at %+v, or still lists a call", p.Snapshot())
					}
				})
			})
		}
	}
}
