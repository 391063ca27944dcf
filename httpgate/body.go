package httpgate

import (
	"io"
	"maps"
	"math"
	"net/http"
	"reflect"
	"runtime"
	"sync/atomic"
	"time"
)

// A handlerBody is the body of a request's copy. It restores what net/http does
// only for the original request, or only for its own ResponseWriter.
type handlerBody struct {
	io.ReadCloser
	original, copied *http.Request

	// deadlines is nil unless an HTTP/1 body was read ahead. net/http lifts the read
	// deadline at the body's end, which then came before the handler set its own.
	deadlines http.ResponseWriter

	disguised  bool // as a MaxBytesReader
	ended      bool
	findsLimit bool         // whether anybody calls isOverLimit
	atLimit    atomic.Bool  // the last read looked like the one that exceeds a MaxBytesReader
	read       atomic.Int64 // the bytes so far
}

var maxBytesReaderType = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// install makes b the body of the copy.
func (b *handlerBody) install(original, copied *http.Request) {
	b.ReadCloser, b.original, b.copied = copied.Body, original, copied
	copied.Body = b
	// ParseForm drops its own limit of 10 MB only for a body of this very type.
	if b.disguised = reflect.TypeOf(original.Body) == maxBytesReaderType; b.disguised {
		copied.Body = http.MaxBytesReader(nil, b, math.MaxInt64)
	}
}

func (b *handlerBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.findsLimit {
		b.read.Add(int64(n))
		b.atLimit.Store(n == len(p) && n < cap(p) && b.isReadByMaxBytesReader())
	}
	if err == io.EOF && !b.ended {
		b.ended = true
		b.passTrailers()
		if b.deadlines != nil {
			_ = http.NewResponseController(b.deadlines).SetReadDeadline(time.Time{})
		}
	}
	return n, err
}

// isOverLimit reports whether a MaxBytesReader has refused the body. A handler that
// reads the declared length into part of a buffer looks the same, but then succeeds.
func (b *handlerBody) isOverLimit(status int) bool {
	return b.atLimit.Load() && (status >= http.StatusBadRequest || b.read.Load() != b.original.ContentLength)
}

// isReadByMaxBytesReader looks at the callers of Read, for want of a better way.
//
// An exceeded MaxBytesReader has the server close the connection, through an
// unexported method that no wrapper of a ResponseWriter can have. What can be seen
// is its last read: it shortens the buffer to one byte more than is allowed, and
// that buffer is filled. A wrong guess costs a connection or keeps one, and no more.
func (b *handlerBody) isReadByMaxBytesReader() (found bool) {
	skipped := 3 // Callers, this function and Read
	if b.disguised {
		skipped++
	}
	var callers [4]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(skipped, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		switch frame, more = frames.Next(); frame.Function {
		case "net/http.(*maxBytesReader).Read":
			found = true
		case "io.(*LimitedReader).Read": // It shortens buffers too.
			return false
		}
	}
	return found
}

// passTrailers keeps the copy's map if it has one, since later copies share that map.
func (b *handlerBody) passTrailers() {
	switch arrived := b.original.Trailer; {
	case arrived == nil:
	case b.copied.Trailer == nil:
		b.copied.Trailer = arrived
	default:
		maps.Copy(b.copied.Trailer, arrived)
	}
}
