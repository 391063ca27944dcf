package overload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/platinummonkey/go-concurrency-limits/core"
	"github.com/platinummonkey/go-concurrency-limits/limit"
	"github.com/platinummonkey/go-concurrency-limits/limiter"
	"github.com/platinummonkey/go-concurrency-limits/strategy"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

// A Contender is a way to guard a backend.
type Contender struct {
	Name string
	New  func() permitgate.Limiter
}

// Adaptive is this library's self-tuning limit, with no options.
var Adaptive = Contender{"adaptive", func() permitgate.Limiter { return must(adaptive.New()) }}

// NoLimit admits everybody.
var NoLimit = Contender{"no limit", func() permitgate.Limiter { return noLimit{} }}

// Fixed is a gate of that capacity that sheds.
func Fixed(capacity int, opts ...permitgate.Option) Contender {
	return Contender{fmt.Sprint("fixed at ", capacity), func() permitgate.Limiter {
		return must(permitgate.New(int64(capacity), append(opts, permitgate.WithShedding())...))
	}}
}

// peerMaxLimit replaces a default of 200, which is below the largest backend.
const peerMaxLimit = 1000

// Peers are other libraries' self-tuning limits. They have no weights.
var Peers = []Contender{
	{"failsafe-go", func() permitgate.Limiter {
		return failsafe{adaptivelimiter.NewBuilder[any]().WithLimits(1, peerMaxLimit, 20).Build()}
	}},
	{"Gradient2", func() permitgate.Limiter {
		queue := func(int) int { return 4 }
		return newNetflix(must(limit.NewGradient2Limit("", 20, peerMaxLimit, 1, queue, 0.2, 600, nil, nil)))
	}},
	{"Vegas", func() permitgate.Limiter { return newNetflix(limit.NewDefaultVegasLimit("", nil, nil)) }},
	{"AIMD", func() permitgate.Limiter { return newNetflix(limit.NewDefaultAIMDLimit("", nil)) }},
}

type noLimit struct{}

func (noLimit) Enter(context.Context, permitgate.Request) (permitgate.Grant, error) {
	return permitgate.Grant{}, nil
}

// failsafe has no queue, as by default, and is told of late calls too. It did worse
// with WithQueueing(2, 3), and no better when late calls were dropped.
type failsafe struct {
	limiter adaptivelimiter.AdaptiveLimiter[any]
}

func (f failsafe) Enter(context.Context, permitgate.Request) (permitgate.Grant, error) {
	permit, ok := f.limiter.TryAcquirePermit()
	if !ok {
		return permitgate.Grant{}, permitgate.ErrOverloaded
	}
	return permitgate.Grant{Owner: permitgate.OwnerFunc(func(result error) {
		if result == nil || errors.Is(result, context.DeadlineExceeded) {
			permit.Record()
		} else {
			permit.Drop()
		}
	})}, nil
}

// netflix is go-concurrency-limits, a port of Netflix's library.
type netflix struct{ limiter core.Limiter }

// newNetflix has the windows of NewDefaultLimiterWithDefaults, which takes only Vegas.
func newNetflix(l core.Limit) netflix {
	const window, least, samples = int64(time.Second), int64(100 * time.Microsecond), 100
	gate := strategy.NewSimpleStrategy(l.EstimatedLimit())
	return netflix{must(limiter.NewDefaultLimiter(l, window, window, least, samples, gate, nil, core.EmptyMetricRegistryInstance))}
}

func (n netflix) Enter(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
	listener, ok := n.limiter.Acquire(ctx)
	if !ok {
		return permitgate.Grant{}, permitgate.ErrOverloaded
	}
	return permitgate.Grant{Owner: permitgate.OwnerFunc(func(result error) {
		switch {
		case result == nil:
			listener.OnSuccess()
		case errors.Is(result, context.DeadlineExceeded) || errors.Is(result, permitgate.ErrOverloaded):
			listener.OnDropped()
		default:
			listener.OnIgnore()
		}
	})}, nil
}

// must is for constructors whose arguments are constants of this file.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
