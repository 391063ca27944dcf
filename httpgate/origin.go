package httpgate

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/permitgate/permitgate"
)

// originHeader carries a [permitgate.Origin] to the next hop.
const originHeader = "Permitgate-Origin"

// A marked context stands for [permitgate.Begin] around a server's request. It is part of
// the request's one allocation, and looks for an outer mark only when it is asked for its own.
//
// contrib/grpcgate has a copy: change both.
type marked struct {
	context.Context
	origin  permitgate.Origin
	claimed bool // the origin is the client's, and has taken account of any outer mark
}

// begin marks a request that has just arrived. The claim is the zero Origin if there is none.
func (m *marked) begin(ctx context.Context, claim permitgate.Origin) {
	if claim.Began.IsZero() {
		*m = marked{Context: ctx, origin: permitgate.Origin{Began: time.Now()}}
		return
	}
	// An outer middleware may have read the same claim before a long wait. The claim alone
	// would leave that wait out of the age, and undo the priority that was chosen there.
	outer := permitgate.OriginOf(ctx)
	claim.Priority = cmp.Or(outer.Priority, claim.Priority)
	if !outer.Began.IsZero() && outer.Began.Before(claim.Began) {
		claim.Began = outer.Began
	}
	*m = marked{Context: ctx, origin: claim, claimed: true}
}

// rank gives the request the priority that the options name, if any, and returns its priority.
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

// claim returns what a trusted client says of its request, or else the zero Origin.
func (c *config) claim(r *http.Request) (claim permitgate.Origin) {
	if c.propagates {
		if values := r.Header[originHeader]; len(values) == 1 {
			claim, _ = permitgate.ParseOrigin(values[0])
		}
	}
	return claim
}

// ownHeaderKey is in the context of a proxy's request whose header a transport of this
// package has written, so that an inner transport does not take it for the client's.
type ownHeaderKey struct{}

// withOrigin returns the request to send, for a call that names that priority. The header
// of a proxy's own client never goes on as it is: the next hop may trust it, or be a third party.
func (c *config) withOrigin(r *http.Request, named permitgate.Priority) *http.Request {
	ctx, proxied := r.Context(), r.RequestURI != ""
	var origin permitgate.Origin
	if c.propagates {
		origin = permitgate.OriginOf(ctx)
		origin.Priority = cmp.Or(named, origin.Priority)
	} else if !proxied || ctx.Value(ownHeaderKey{}) != nil {
		return r
	}
	tells := origin != permitgate.Origin{}
	if !tells && r.Header[originHeader] == nil {
		return r
	}

	if proxied {
		ctx = context.WithValue(ctx, ownHeaderKey{}, true)
	}
	sent := r.WithContext(ctx) // a RoundTripper must not change its caller's request
	sent.Header = make(http.Header, len(r.Header)+1)
	maps.Copy(sent.Header, r.Header)
	delete(sent.Header, originHeader)
	if tells {
		sent.Header[originHeader] = []string{origin.Encode()}
	}
	return sent
}
