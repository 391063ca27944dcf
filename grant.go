package permitgate

import "context"

// A Grant is a limiter's admission of one request. It has a single holder, who
// must call [Grant.Finish]. To finish a copy as well would free someone else's
// units. Unless you are writing a limiter, hold a [Permit] instead.
//
// The zero Grant admits and holds nothing. Fields may be added, so name those
// that you set.
type Grant struct {
	// Context, unless nil, is the one that the work must run under. A limiter
	// derives it from Enter's so that it can cancel the work. It may end at Finish.
	Context context.Context
	// Owner, unless nil, takes the units back.
	Owner Owner
	// Request and Token are passed to Owner, so that one Owner can serve every
	// call with no allocation.
	Request Request
	Token   int64

	// The compiler copies a grant 16 bytes at a time. If the size is no multiple of that, the
	// last two moves overlap, and the next copy stalls the processor.
	_ int64
}

// Finish gives the units back, and tells the limiter how the work ended: with
// nil, with its error, or with [ErrNoResult]. It clears Owner, so a second call
// does nothing.
func (g *Grant) Finish(result error) {
	if owner := g.Owner; owner != nil {
		g.Owner = nil
		owner.Finish(g.Request, g.Token, result)
	}
}

// MoveTo hands the units over to p, which must be a zero Permit, and clears Owner.
func (g *Grant) MoveTo(p *Permit) {
	if gate, ok := g.Owner.(*gateOwner); ok {
		p.gate, p.owner = (*Gate)(gate), nil
	} else {
		p.gate, p.owner = nil, g.Owner
	}
	p.request, p.token, g.Owner = g.Request, g.Token, nil
}

func (g *Grant) contextOr(ctx context.Context) context.Context {
	if g.Context != nil {
		return g.Context
	}
	return ctx
}

// An Owner takes back the units of a [Grant].
//
// One that serves a single grant may also have a method Shrink(weight int64).
// [Permit.Shrink] then calls it with ever lower weights, starting below that of the
// grant's Request, and never during or after Finish.
type Owner interface {
	Finish(r Request, token int64, result error)
}

// An OwnerFunc is a function as an [Owner].
type OwnerFunc func(result error)

// Finish calls f.
func (f OwnerFunc) Finish(_ Request, _ int64, result error) { f(result) }
