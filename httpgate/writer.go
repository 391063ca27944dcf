package httpgate

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/felixge/httpsnoop"
)

// wrap returns the writer that the handler gets. A handler finds out what a writer can do by
// type assertions, so the wrapper must have just the methods of the writer beneath it.
//
// httpsnoop can wrap any set of methods, for up to 18 allocations. The two sets of net/http's own
// writers are by far the most common, and have wrappers here that cost none.
func (a *answer) wrap() http.ResponseWriter {
	w := a.writer
	_, common := w.(commonMethods)
	_, hijacks := w.(http.Hijacker)
	_, readsFrom := w.(io.ReaderFrom)
	_, pushes := w.(http.Pusher)
	switch {
	case !hijacks && isHijacker(innermost(w)):
		return a.snoop(unwrapping{w})
	case common && hijacks && readsFrom && !pushes:
		return http1Writer{commonWriter{a}}
	case common && !hijacks && !readsFrom && pushes:
		return http2Writer{commonWriter{a}}
	}
	return a.snoop(w)
}

// commonMethods are the optional methods that both of net/http's writers have.
type commonMethods interface {
	io.StringWriter
	http.Flusher
	FlushError() error
	CloseNotify() <-chan bool
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	EnableFullDuplex() error
}

// A commonWriter wraps the methods of a ResponseWriter, and commonMethods. Like the two
// types that embed it, it must stay one pointer, which an interface holds without allocating.
type commonWriter struct{ answer *answer }

func (w commonWriter) next() commonMethods { return w.answer.writer.(commonMethods) }

func (w commonWriter) Unwrap() http.ResponseWriter        { return w.answer.writer }
func (w commonWriter) Header() http.Header                { return w.answer.writer.Header() }
func (w commonWriter) CloseNotify() <-chan bool           { return w.next().CloseNotify() }
func (w commonWriter) SetReadDeadline(t time.Time) error  { return w.next().SetReadDeadline(t) }
func (w commonWriter) SetWriteDeadline(t time.Time) error { return w.next().SetWriteDeadline(t) }
func (w commonWriter) EnableFullDuplex() error            { return w.next().EnableFullDuplex() }

func (w commonWriter) WriteHeader(status int) {
	w.answer.begin(status)
	w.answer.writer.WriteHeader(status)
}

func (w commonWriter) Write(p []byte) (int, error) {
	w.answer.begin(http.StatusOK)
	return w.answer.wrote(w.answer.writer.Write(p))
}

func (w commonWriter) WriteString(s string) (int, error) {
	w.answer.begin(http.StatusOK)
	return w.answer.wrote(w.next().WriteString(s))
}

func (w commonWriter) Flush() {
	w.answer.begin(http.StatusOK)
	w.next().Flush()
}

func (w commonWriter) FlushError() error {
	w.answer.begin(http.StatusOK)
	return w.next().FlushError()
}

type http1Writer struct{ commonWriter }

func (w http1Writer) ReadFrom(r io.Reader) (int64, error) {
	return w.answer.readFrom(w.answer.writer.(io.ReaderFrom).ReadFrom, r)
}

func (w http1Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.answer.hijack(w.answer.writer.(http.Hijacker).Hijack)
}

type http2Writer struct{ commonWriter }

func (w http2Writer) Push(target string, opts *http.PushOptions) error {
	return w.answer.writer.(http.Pusher).Push(target, opts)
}

// snoop wraps any writer. httpsnoop sends WriteString and FlushError through the hooks for
// Write and Flush.
func (a *answer) snoop(w http.ResponseWriter) http.ResponseWriter {
	return httpsnoop.Wrap(w, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) { a.begin(status); next(status) }
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) { a.begin(http.StatusOK); return a.wrote(next(p)) }
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(r io.Reader) (int64, error) { return a.readFrom(next, r) }
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() { a.begin(http.StatusOK); next() }
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) { return a.hijack(next) }
		},
	})
}

func isHijacker(w http.ResponseWriter) bool {
	_, ok := w.(http.Hijacker)
	return ok
}

// innermost unwraps w as far as an http.ResponseController would.
func innermost(w http.ResponseWriter) http.ResponseWriter {
	for {
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return w
		}
		w = wrapper.Unwrap()
	}
}

// unwrapping brings out the methods that an outer handler's writer offers only
// through Unwrap. An http.ResponseController would reach them past the hooks.
type unwrapping struct{ http.ResponseWriter }

func (u unwrapping) Unwrap() http.ResponseWriter { return u.ResponseWriter }
func (u unwrapping) Flush()                      { _ = u.FlushError() }
func (u unwrapping) FlushError() error           { return http.NewResponseController(u.ResponseWriter).Flush() }

func (u unwrapping) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(u.ResponseWriter).Hijack()
}
