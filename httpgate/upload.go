package httpgate

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"
)

// What the refusal of an HTTP/1 request spends on its body.
const (
	// A body of at most smallBody that arrives within grace keeps its connection.
	// Many clients write it just after the header.
	smallBody = 64 << 10
	grace     = 50 * time.Millisecond

	// linger is how long any other has to arrive after the response. Closing with
	// bytes unread resets the connection, which can lose the client that response.
	linger = 500 * time.Millisecond
)

// turnAwayUpload answers an HTTP/1 request that has a body and got no permit.
func (c *config) turnAwayUpload(w http.ResponseWriter, r *http.Request, err error) {
	// Behind a writer that has no deadlines, nothing is read and ReadTimeout is the bound.
	setDeadline := http.NewResponseController(w).SetReadDeadline
	deadline := time.Now().Add(grace)
	ahead, invited := r.Body.(*readAhead)
	reads := r.ContentLength <= smallBody && (invited || r.Header.Get("Expect") == "") && setDeadline(deadline) == nil
	if invited && !reads {
		ahead.interrupt(w) // before the header is touched: see isPlain
	}
	if reads {
		var whole bool
		r, whole = readSmallBody(r)
		// A deadline that passes can end the context of every later request on the
		// connection, even with the body read. So lift it first, and then look.
		if whole && setDeadline(time.Time{}) == nil && time.Now().Before(deadline) {
			c.respond(w, r, err)
			return
		}
		_ = setDeadline(time.Now().Add(linger))
	}

	w.Header().Set("Connection", "close")
	c.respond(w, r, err)
	if !reads && w.Header().Get("Connection") != "close" {
		return // the refusal function would rather wait
	}
	// The server lingers by reading on, but cannot after a failed read of a chunk,
	// and does not if the client asked to close.
	if setDeadline(time.Now().Add(linger)) == nil && (reads || r.Close) {
		closeSlowly(w)
	}
}

// readSmallBody returns a copy of r whose body can still be read from its start.
func readSmallBody(r *http.Request) (_ *http.Request, whole bool) {
	ctx := r.Context()
	live := ctx.Err() == nil
	start, err := io.ReadAll(io.LimitReader(r.Body, smallBody+1))
	if err != nil && live {
		ctx = context.WithoutCancel(ctx) // the server takes a timed-out read for a client that left
	}
	copied := r.WithContext(ctx)
	copied.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	return copied, err == nil && len(start) <= smallBody
}

// closeSlowly has the server end its side after the response, and close half a
// second later. An exceeded MaxBytesReader is the only way to ask for that.
func closeSlowly(w http.ResponseWriter) {
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(innermost(w), io.NopCloser(strings.NewReader("x")), 0))
}
