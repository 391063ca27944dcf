package grpcgate_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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

func TestACallThatIsTooHeavyIsSentOnce(t *testing.T) {
	logged := grpcgate.WithRefusal(func(_ context.Context, _ grpcgate.Call, err error) error { return grpcgate.Status(err).Err() })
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
			{limited(g), 100 * time.Millisecond, 400 * time.Millisecond, 400 * time.Millisecond},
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
