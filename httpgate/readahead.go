package httpgate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/permitgate/permitgate"
)

const (
	// readAheadDelay spares the requests that are admitted or refused at once,
	// although their limiter asked for the context's Done.
	readAheadDelay = time.Millisecond

	// continueDelay is how long common clients wait for "100 Continue" before they
	// send the body anyway. The first read of a body sends that invitation.
	continueDelay = time.Second

	// A body's first chunk is outside the budget, so that large uploads cannot crowd
	// out small requests. It costs less than the waiting goroutine does.
	firstChunk = 4 << 10
	laterChunk = 16 << 10
)

var errNoRoomForBody = fmt.Errorf("%w: no memory is left for the bodies of waiting requests", permitgate.ErrQueueFull)

// A readAhead reads the body of a waiting request into memory, and afterwards
// stands in for that body. An unread body does harm in both protocols:
//
//   - HTTP/1 watches a connection only once the body has been read, so a request
//     whose client has left would stay queued and then run.
//   - HTTP/2 has one flow-control window for a whole connection. Unread bodies fill
//     it, and then the admitted uploads that they are waiting for cannot finish.
//
// A read cannot be interrupted without failing the request. So one last read may
// still be pending after stop, and Read waits for that one only when it has to.
type readAhead struct {
	original *http.Request
	source   io.ReadCloser
	isHTTP1  bool
	budget   *budget
	endWait  func(refusal error)
	timer    *time.Timer
	idle     chan struct{} // once reading has begun, it is closed when no read is pending or to come

	mu sync.Mutex
	// request is a copy of the original with this body, and nil until reading begins.
	// The last read of a body writes its trailers into the original, which therefore
	// must be neither copied nor shown to a handler from then on.
	request   *http.Request
	chunks    [][]byte // read and not yet passed on; the last one's spare capacity is being filled
	allocated int64    // the size of all chunks so far
	borrowed  int64    // the part of that which is owed to the budget
	err       error    // what follows the chunks; if it is nil, the source does
	stopped   bool
	refusal   error       // why the request cannot go on waiting, or nil
	unwatch   func() bool // nil unless discardWith was called
}

// startReadAhead returns nil if r has no body, or reading it would not help. It
// calls endWait if r's body can neither be read nor wait unread.
func startReadAhead(r *http.Request, inbound bool, b *budget, endWait func(refusal error)) *readAhead {
	var helps bool
	switch {
	case !inbound: // A handler may be sending on the body of its own request.
		helps = mayBeHTTP2Stream(r.Body) && !hasRoomForEveryStream(r.Context())
	case r.ProtoMajor == 1:
		helps = hasBody(r) && canReadHTTP1Ahead(r, b.sendsOn)
	default:
		helps = hasBody(r) && !hasRoomForEveryStream(r.Context())
	}
	if !helps {
		return nil
	}
	delay := readAheadDelay
	if r.Header.Get("Expect") != "" { // The HTTP/2 server hides this header.
		delay = continueDelay
	}
	a := &readAhead{original: r, source: r.Body, isHTTP1: inbound && r.ProtoMajor == 1, budget: b, endWait: endWait, idle: make(chan struct{})}
	a.timer = time.AfterFunc(delay, a.run)
	return a
}

func hasBody(r *http.Request) bool {
	return r.ContentLength != 0 && r.Body != nil && r.Body != http.NoBody
}

func isHTTP2Stream(body io.ReadCloser) bool {
	return strings.HasSuffix(baseTypeOf(body), "requestBody")
}

// mayBeHTTP2Stream also counts a MaxBytesReader, which is made for a server's body
// and hides its protocol.
func mayBeHTTP2Stream(body io.ReadCloser) bool {
	return isHTTP2Stream(body) || baseTypeOf(body) == maxBytesReaderType.String()
}

// baseTypeOf names the type of the body beneath this package's wrappers. net/http
// exports neither HTTP/1's, *http.body, nor HTTP/2's, which ends in requestBody.
func baseTypeOf(body io.ReadCloser) string {
	switch body := body.(type) {
	case *handlerBody:
		return baseTypeOf(body.ReadCloser)
	case *readAhead:
		return baseTypeOf(body.source)
	default:
		return fmt.Sprintf("%T", body)
	}
}

// hasRoomForEveryStream reports whether unread bodies can never fill the window of
// one of the server's HTTP/2 connections.
func hasRoomForEveryStream(ctx context.Context) bool {
	server := serverOf(ctx)
	if server == nil || server.HTTP2 == nil {
		return false
	}
	c := server.HTTP2
	return c.MaxConcurrentStreams > 0 && c.MaxReceiveBufferPerStream > 0 &&
		c.MaxReceiveBufferPerConnection/c.MaxConcurrentStreams > c.MaxReceiveBufferPerStream
}

// run holds the lock except while it reads, so whoever sees the result of the
// last read also sees that idle is closed.
func (a *readAhead) run() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	defer close(a.idle)
	a.request = a.original.WithContext(a.original.Context())
	a.request.Body, a.request.Trailer = a, a.original.Trailer.Clone()

	var space []byte
	for !a.stopped && a.err == nil {
		if len(space) == 0 {
			if space = a.addChunk(); space == nil {
				return
			}
		}
		a.mu.Unlock()
		n, err := readSafely(a.source, space)
		a.mu.Lock()
		if a.err != nil {
			return // the body was discarded meanwhile
		}
		last := &a.chunks[len(a.chunks)-1]
		*last, space, a.err = (*last)[:len(*last)+n], space[n:], err
	}
	// A wrapper that has failed reads no further, so the rest would stay in the window.
	if !a.stopped && !a.isHTTP1 && a.original.Context().Err() == nil && a.err != io.EOF && !isHTTP2Stream(a.source) {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](a.err); tooLarge {
			a.refuse(fmt.Errorf("%w: %w", permitgate.ErrTooHeavy, a.err))
		} else {
			a.refuse(fmt.Errorf("%w: reading the waiting request's body: %w", permitgate.ErrUnavailable, a.err))
		}
	}
}

// refuse ends the wait. It frees the chunks at once, or other bodies would overflow too.
func (a *readAhead) refuse(err error) {
	a.refusal = err
	a.endWait(err)
	a.discardLocked(err)
}

// readSafely turns the panic of an outer handler's reader into an error. The server
// would have recovered it on the request's goroutine, but here it would end the process.
func readSafely(r io.Reader, p []byte) (n int, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("httpgate: reading the request's body panicked: %v", value)
		}
	}()
	return r.Read(p)
}

// addChunk returns the space for further reads, or nil if reading has to end.
func (a *readAhead) addChunk() []byte {
	small := a.allocated <= smallBody
	if a.isHTTP1 && !small {
		return nil
	}
	size := int64(laterChunk)
	if a.allocated == 0 {
		size = firstChunk
	}
	if left := a.request.ContentLength - a.allocated; a.request.ContentLength > 0 && left >= 0 && left < size {
		size = left + 1 // The extra byte leaves room for the read that finds the end.
	}
	if a.allocated > 0 {
		if !a.budget.take(size, small) {
			if !a.isHTTP1 {
				a.refuse(errNoRoomForBody)
			}
			return nil
		}
		a.borrowed += size
	}
	a.allocated += size
	chunk := make([]byte, size)
	a.chunks = append(a.chunks, chunk[:0])
	return chunk
}

// stop lets no further read begin, and returns the refusal if there was one.
func (a *readAhead) stop() error {
	a.timer.Stop()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	return a.refusal
}

func (a *readAhead) begun() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.request != nil
}

// pending reports whether a read of the source is under way.
func (a *readAhead) pending() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-a.idle:
		return false
	default:
		return true
	}
}

func (a *readAhead) Read(p []byte) (int, error) {
	if n, _ := a.readBuffered(p); n > 0 || len(p) == 0 {
		return n, nil
	}
	<-a.idle
	n, err := a.readBuffered(p)
	if n > 0 {
		return n, nil
	}
	a.discard(err)
	if err != nil {
		return 0, err
	}
	return a.source.Read(p)
}

// readBuffered never blocks. Its error is the one that follows the last chunk.
func (a *readAhead) readBuffered(p []byte) (n int, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.chunks) > 1 && len(a.chunks[0]) == 0 {
		a.chunks[0], a.chunks = nil, a.chunks[1:]
	}
	if len(a.chunks) > 0 {
		n = copy(p, a.chunks[0])
		a.chunks[0] = a.chunks[0][n:]
	}
	// A handler may run for long without ever reading the body's end.
	repaid := min(int64(n), a.borrowed)
	a.budget.give(repaid)
	a.borrowed -= repaid
	return n, a.err
}

func (a *readAhead) Close() error {
	a.discard(http.ErrBodyReadAfterClose)
	return a.source.Close()
}

// discardWith frees the chunks when ctx ends, unless that has happened before.
func (a *readAhead) discardWith(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unwatch = context.AfterFunc(ctx, func() { a.discard(context.Cause(ctx)) })
}

// discard frees the chunks. Unless err is nil, later reads fail with it.
func (a *readAhead) discard(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.discardLocked(err)
}

func (a *readAhead) discardLocked(err error) {
	if a.unwatch != nil {
		a.unwatch()
	}
	a.budget.give(a.borrowed)
	a.chunks, a.borrowed = nil, 0
	if err != nil {
		a.err = err
	}
}
