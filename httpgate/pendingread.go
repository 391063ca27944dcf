package httpgate

// This file keeps a readAhead's last read, which may be pending when the wait
// ends, from colliding with the handler or the server.

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/permitgate/permitgate"
)

// stalledBody is how long a pending read is awaited where interrupting it is impossible or costly.
const stalledBody = time.Second

var errBodyStalled = fmt.Errorf("%w: the request's body has stalled", permitgate.ErrWaitTimeout)

// longAgo is a deadline that has passed. The zero time would mean no deadline.
var longAgo = time.Unix(1, 0)

// canReadHTTP1Ahead picks the bodies that may be small. It leaves out requests that
// are about to be hijacked, and streams for which awaitHandOver could wait in vain.
func canReadHTTP1Ahead(r *http.Request, sendsOn bool) bool {
	return r.ContentLength <= smallBody && r.Method != http.MethodConnect && r.Header.Get("Upgrade") == "" &&
		(r.ContentLength > 0 || sendsOn || isPlain(r.Body))
}

// isPlain reports whether a read of this HTTP/1 body is sure to leave the response
// alone. Another handler's wrapper may hide a MaxBytesReader, which sets a header.
func isPlain(body io.ReadCloser) bool { return baseTypeOf(body) == "*http.body" }

// awaitHandOver reports whether the handler can start. If the pending read could
// write to the response's header while the handler does, that read has to end first.
func (a *readAhead) awaitHandOver() bool {
	return !a.isHTTP1 || isPlain(a.source) || a.awaitBriefly()
}

// awaitBriefly reports whether the pending read, if there is one, has ended in time.
func (a *readAhead) awaitBriefly() bool {
	select {
	case <-a.idle:
		return true
	case <-time.After(stalledBody):
		return false
	}
}

// interrupt ends the pending read, and reports whether it did so with a deadline.
func (a *readAhead) interrupt(w http.ResponseWriter) bool {
	switch {
	case !a.pending():
		return false
	case http.NewResponseController(w).SetReadDeadline(longAgo) == nil:
		<-a.idle
		return true
	case a.isHTTP1:
		// The server would await the body too. If it had to abort this read, that would
		// lift ReadTimeout, and end the context of every later request on the connection.
		<-a.idle
		return false
	default:
		// A read that ends after the response can panic the HTTP/2 server's connection.
		_ = a.source.Close()
		a.awaitBriefly()
		return false
	}
}

// finish is called when the request has been served or refused.
func (a *readAhead) finish(w http.ResponseWriter) {
	a.discard(http.ErrBodyReadAfterClose)
	// Interrupting the pending read closes an HTTP/1 connection. With no limiter the server would
	// await the rest of the body and keep the connection, unless either side has asked to close it.
	if a.isHTTP1 && a.pending() && !a.original.Close && w.Header().Get("Connection") != "close" {
		a.awaitBriefly()
	}
	if a.interrupt(w) && a.isHTTP1 {
		// A read that timed out has ended the connection's context for good.
		w.Header().Set("Connection", "close")
		closeSlowly(w)
	}
}

// giveBack puts the unread bytes in front of a hijacked connection's reader, where
// they would have been. That is impossible for a chunked body, whose framing is gone.
func (a *readAhead) giveBack(hijacked *bufio.ReadWriter) {
	unread := make([]byte, max(a.request.ContentLength, 0))
	total := 0
	for n := 1; n > 0; total += n {
		n, _ = a.readBuffered(unread[total:])
	}
	if total > 0 {
		// Some hijackers take what is buffered, and then read the connection itself.
		buffered := total + hijacked.Reader.Buffered()
		hijacked.Reader = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(unread[:total]), hijacked.Reader), buffered+hijacked.Reader.Size())
		_, _ = hijacked.Peek(buffered) // it cannot fail, as the bytes are in memory
	}
}
