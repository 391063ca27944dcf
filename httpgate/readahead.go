package httpgate

import (
	"bytes"
	"io"
	"net/http"
)

// readAhead returns r, or a copy of it whose body has been read into memory.
// An HTTP/1 server starts to watch the connection when the body ends, so without
// this a queued POST's context would outlive its client. Over HTTP/2, queued
// bodies would fill the connection's window and shut out an admitted request's.
//
// A body of unknown length may be a stream that waits for the response, and
// reading one that awaits "100 Continue" would invite it before it is admitted.
func readAhead(r *http.Request, limit int64) *http.Request {
	_, already := r.Body.(*replayedBody)
	if already || r.Body == nil || r.ContentLength <= 0 || r.ContentLength > limit || r.Header.Get("Expect") != "" {
		return r
	}
	// The buffer grows as bytes arrive, so merely declaring a length costs nothing.
	read, err := io.ReadAll(io.LimitReader(r.Body, r.ContentLength))
	copied := *r
	copied.Body = &replayedBody{ReadCloser: r.Body, read: *bytes.NewReader(read), err: err}
	return &copied
}

// A replayedBody yields what was read ahead, and then the error that stopped
// that or else the rest. There is a rest if an outer handler decompresses.
type replayedBody struct {
	io.ReadCloser
	read bytes.Reader
	err  error
}

func (b *replayedBody) Read(p []byte) (int, error) {
	switch {
	case b.read.Len() > 0:
		return b.read.Read(p)
	case b.err != nil:
		return 0, b.err
	default:
		return b.ReadCloser.Read(p)
	}
}
