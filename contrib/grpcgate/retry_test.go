package grpcgate_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

// retrying backs off for about a second, unless the server says otherwise.
var retrying = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
	"maxAttempts": 5, "initialBackoff": "1s", "maxBackoff": "1s", "backoffMultiplier": 1,
	"retryableStatusCodes": ["RESOURCE_EXHAUSTED", "UNAVAILABLE"]}}]}`)

func counting(refusals *atomic.Int64) permitgate.Option {
	return permitgate.WithObserver(permitgate.Observer{OnRefuse: func(permitgate.RefuseEvent) { refusals.Add(1) }})
}

// details returns the delay of the error's RetryInfo, and whether it has a QuotaFailure.
func details(err error) (delay time.Duration, quota bool) {
	for _, detail := range status.Convert(err).Details() {
		switch detail := detail.(type) {
		case *errdetails.RetryInfo:
			delay = detail.GetRetryDelay().AsDuration()
		case *errdetails.QuotaFailure:
			quota = true
		}
	}
	return delay, quota
}

// logged gives the usual refusal, as a function that only logs may.
var logged = grpcgate.WithRefusal(func(_ context.Context, _ grpcgate.Call, err error) error { return grpcgate.Status(err).Err() })

func advising(delay time.Duration) grpcgate.Option {
	return grpcgate.WithRefusal(func(context.Context, grpcgate.Call, error) error {
		return must(status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})).Err()
	})
}

func TestACallThatIsTooHeavyIsSentOnce(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		var attempts atomic.Int64
		g := must(permitgate.New(1, counting(&attempts)))
		for _, onServer := range [][]grpc.ServerOption{
			limited(g, weighing(2)).options(),
			limited(g, weighing(2), logged).options(),
			append(limited(g, weighing(2)).options(), grpc.InTapHandle(grpcgate.Tap(g, weighing(2)))),
		} {
			inMemory(t, m, forbidden(t), onServer, retrying).call("a").want(codes.ResourceExhausted, "permitgate: weight exceeds capacity")
			if got := attempts.Swap(0); got != 1 {
				t.Errorf("it was sent %d times", got)
			}
		}
	})
}

func TestAnOverloadedServerSaysWhenToRetry(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		g, _ := fullGate(permitgate.WithQueueCapacity(0))
		for _, test := range []struct {
			limit              layer
			delay, least, most time.Duration // of one retry, and of all four
		}{
			{limited(g, advising(2*time.Second)), 2 * time.Second, 8 * time.Second, 8 * time.Second},
			{limited(g, grpcgate.WithRetryAfter(3*time.Second)), 3 * time.Second, 12 * time.Second, 12 * time.Second},
			{limited(g, grpcgate.WithRetryAfter(1)), 1, 4 * time.Millisecond, 4 * time.Millisecond},
			{limited(g, grpcgate.WithRetryAfter(0)), 0, 3 * time.Second, 5 * time.Second},
		} {
			start := time.Now()
			err := <-inMemory(t, m, forbidden(t), test.limit.options(), retrying).call("a").result
			delay, _ := details(err)
			if took := time.Since(start); status.Code(err) != codes.ResourceExhausted || delay != test.delay || took < test.least || took > test.most {
				t.Errorf("got %v with a delay of %v after %v, want %v after %v", err, delay, took, test.delay, test.least)
			}
		}
	})
}

func TestAWaiterThatAShrinkFailsIsRetried(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		g := must(permitgate.New(10))
		holder := must(g.TryAcquireN(10))
		plain := inMemory(t, m, forbidden(t), limited(g, weighing(7)).options()).call("a")
		retried := inMemory(t, m, succeed, limited(g, weighing(7)).options(), retrying).call("a")
		synctest.Wait()
		for _, capacity := range []int64{4, 10} {
			if err := g.Resize(capacity); err != nil {
				t.Fatal(err)
			}
		}
		holder.Release()
		plain.want(codes.Unavailable, permitgate.ErrShrunk.Error())
		retried.want(codes.OK, "")
	})
}

func TestAKeysOwnLimitIsToldFromTheTotal(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		b := must(bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0), bulkhead.WithTotal(1)))
		must(b.TryAcquire("noisy"))
		for _, test := range []struct {
			limit           layer
			tenant, message string
			quota           bool
		}{
			{limited(b, grpcgate.WithKey(tenantOf)), "noisy", permitgate.ErrKeyLimit.Error(), true},
			{limited(b, grpcgate.WithKey(tenantOf)), "quiet", overloaded, false},
		} {
			got := status.Convert(<-inMemory(t, m, forbidden(t), test.limit.options()).call(test.tenant).result)
			if delay, quota := details(got.Err()); got.Code() != codes.ResourceExhausted || got.Message() != test.message || quota != test.quota || delay == 0 {
				t.Errorf("%s got %v, with QuotaFailure %v and a delay of %v", test.tenant, got, quota, delay)
			}
		}
	})
}

func TestByDefaultARefusalHasNoPushbackAndItsRetryInfoIsSpread(t *testing.T) {
	g, _ := fullGate(permitgate.WithQueueCapacity(0))
	for _, limit := range []layer{limited(g), limited(g, logged)} {
		client, delays := serve(t, unary, forbidden(t), limit).client, map[time.Duration]bool{}
		for range 20 {
			var trailer metadata.MD
			_, err := client.Check(t.Context(), request, grpc.Trailer(&trailer))
			delay, _ := details(err)
			if pushback := trailer["grpc-retry-pushback-ms"]; pushback != nil || delay < 100*time.Millisecond || delay > time.Second {
				t.Fatalf("got the pushback %v and the delay %v", pushback, delay)
			}
			delays[delay] = true
		}
		if len(delays) < 10 {
			t.Errorf("20 refusals had %d different delays", len(delays))
		}
	}
}

// The server clears the burst in half a second, and the backoff lasts for three.
func TestABurstWithARetryPolicyFaresNoWorseThanWithNoPushback(t *testing.T) {
	backingOff := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
		"maxAttempts": 5, "initialBackoff": "0.2s", "maxBackoff": "10s", "backoffMultiplier": 2,
		"retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`)
	failures := func(guard func(*permitgate.Gate) []grpc.ServerOption) int64 {
		var failed atomic.Int64
		synctest.Test(t, func(t *testing.T) {
			g := must(permitgate.New(8, permitgate.WithQueueCapacity(75)))
			b := inMemory(t, unary, func(context.Context) error { time.Sleep(10 * time.Millisecond); return nil }, guard(g), backingOff)
			var burst sync.WaitGroup
			for range 375 {
				burst.Go(func() {
					if _, err := b.client.Check(t.Context(), request); err != nil {
						failed.Add(1)
					}
				})
			}
			burst.Wait()
		})
		return failed.Load()
	}
	unlimited := failures(func(*permitgate.Gate) []grpc.ServerOption { return nil })
	byDefault := failures(func(g *permitgate.Gate) []grpc.ServerOption { return limited(g).options() })
	hurried := failures(func(g *permitgate.Gate) []grpc.ServerOption {
		return limited(g, grpcgate.WithRetryAfter(20*time.Millisecond)).options()
	})
	if unlimited != 0 || byDefault != 0 || hurried == 0 {
		t.Errorf("%d failed with no limiter, %d by default and %d with a short pushback; want 0, 0 and some", unlimited, byDefault, hurried)
	}
}
