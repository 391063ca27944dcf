// Package admission is what httpgate and grpcgate have in common: taking a
// permit for a request, releasing it early, and sorting refusals.
//
// grpcgate is another module, and an older one can be built against this, so
// what it uses here must keep its signature.
package admission

import (
	"context"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// A Permit is a gate's or a bulkhead's.
type Permit interface{ Release() }

// A Limiter takes units for a request of type R.
type Limiter[R any] func(ctx context.Context, request R, weight int64) (Permit, error)

// Gate limits all requests together.
func Gate[R any](g *permitgate.Gate) Limiter[R] {
	Require(g != nil, "the gate is nil")
	return func(ctx context.Context, _ R, weight int64) (Permit, error) {
		return g.AcquireN(ctx, weight)
	}
}

// Bulkhead limits requests by their key.
func Bulkhead[R any](b *bulkhead.Bulkhead, keyOf func(context.Context, R) string) Limiter[R] {
	Require(b != nil, "the bulkhead is nil")
	Require(keyOf != nil, "the key function is nil")
	return func(ctx context.Context, request R, weight int64) (Permit, error) {
		return b.AcquireN(ctx, keyOf(ctx, request), weight)
	}
}

// held lists the permits of a request, from the innermost limiter outwards.
type held struct {
	permit Permit
	outer  *held
}

// heldKey has a type parameter so that each protocol has its own list.
type heldKey[R any] struct{}

// Remember returns a context through which [Release] finds the permit.
func Remember[R any](ctx context.Context, permit Permit) context.Context {
	outer, _ := ctx.Value(heldKey[R]{}).(*held)
	return context.WithValue(ctx, heldKey[R]{}, &held{permit, outer})
}

// Release releases every permit remembered in ctx for requests of type R.
func Release[R any](ctx context.Context) {
	for h, _ := ctx.Value(heldKey[R]{}).(*held); h != nil; h = h.outer {
		h.permit.Release()
	}
}
