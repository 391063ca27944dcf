package grpcgate

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/permitgate/permitgate"
)

// originKey is the metadata that carries a [permitgate.Origin] to the next hop.
const originKey = "permitgate-origin"

// A marked context stands for [permitgate.Begin] around a server's call. It is part of the
// call's one allocation, and looks for an outer mark only when it is asked for its own.
//
// It is a copy of httpgate's: change both.
type marked struct {
	context.Context
	origin  permitgate.Origin
	claimed bool // the origin is the client's, and has taken account of any outer mark
}

// begin marks a call that has just arrived. The claim is the zero Origin if there is none.
func (m *marked) begin(ctx context.Context, claim permitgate.Origin) {
	if claim.Began.IsZero() {
		*m = marked{Context: ctx, origin: permitgate.Origin{Began: time.Now()}}
		return
	}
	// An outer interceptor may have read the same claim before a long wait. The claim alone
	// would leave that wait out of the age, and undo the priority that was chosen there.
	outer := permitgate.OriginOf(ctx)
	claim.Priority = cmp.Or(outer.Priority, claim.Priority)
	if !outer.Began.IsZero() && outer.Began.Before(claim.Began) {
		claim.Began = outer.Began
	}
	*m = marked{Context: ctx, origin: claim, claimed: true}
}

// rank gives the call the priority that the options name, if any, and returns its priority.
func (m *marked) rank(named permitgate.Priority) permitgate.Priority {
	m.origin.Priority = cmp.Or(named, m.origin.Priority)
	return m.origin.Priority
}

// Value lets an outer mark stand, and changes only its priority, if the options named one.
func (m *marked) Value(key any) any {
	if key != (permitgate.OriginKey{}) {
		return m.Context.Value(key)
	}
	outer, _ := m.Context.Value(key).(*permitgate.Origin)
	switch {
	case outer == nil || m.claimed:
		return &m.origin
	case m.origin.Priority == permitgate.PriorityNormal:
		return outer
	}
	return &permitgate.Origin{Priority: m.origin.Priority, Began: outer.Began}
}

// claim returns what a trusted client says of its call, or else the zero Origin.
func (i *interceptor) claim(ctx context.Context) (claim permitgate.Origin) {
	if i.propagates {
		if values := metadata.ValueFromIncomingContext(ctx, originKey); len(values) == 1 {
			claim, _ = permitgate.ParseOrigin(values[0])
		}
	}
	return claim
}

// withOrigin returns the context to send a call under, if it names that priority. It
// replaces any value that a proxy has copied from the metadata of its own client.
func (i *interceptor) withOrigin(ctx context.Context, named permitgate.Priority) context.Context {
	if !i.propagates {
		return ctx
	}
	origin := permitgate.OriginOf(ctx)
	origin.Priority = cmp.Or(named, origin.Priority)
	md, found := metadata.FromOutgoingContext(ctx) // a copy
	if !found {
		md = metadata.MD{}
	}
	md.Delete(originKey)
	if origin != (permitgate.Origin{}) {
		md.Set(originKey, origin.Encode())
	}
	return metadata.NewOutgoingContext(ctx, md)
}
