package httpgate

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
)

// A heldBody is a response body with its request's permit.
type heldBody struct {
	exchange *exchange
	cleanup  runtime.Cleanup

	// The caller gets a copy of the response. The next transport keeps the original
	// until its body ends, so a heldBody in there would never be collected.
	response http.Response
	original *http.Response
}

func (x *exchange) holdBody(response *http.Response) *heldBody {
	x.body = response.Body
	b := &heldBody{exchange: x, response: *response, original: response}
	b.response.Body = b
	// The body is left open, as it would be with no limiter. Closing it could
	// cancel work on the server, at a moment that only the collector chooses.
	b.cleanup = runtime.AddCleanup(b, func(x *exchange) { x.finish(nil) }, x)
	return b
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.exchange.body.Read(p)
	if err == io.EOF {
		if b.response.Trailer == nil && b.original.Trailer != nil { // Declared trailers are in a map that both share.
			b.response.Trailer = b.original.Trailer
		}
		b.done(nil)
	} else if err != nil {
		b.done(err)
	}
	return n, err
}

// Close releases last, or the next request could start beside this one.
func (b *heldBody) Close() error {
	defer b.done(b.exchange.Err())
	return b.exchange.body.Close()
}

func (b *heldBody) done(err error) {
	b.cleanup.Stop()
	b.exchange.done(err)
	runtime.KeepAlive(b) // or the cleanup could win, and the limiter learn nothing
}

// switched is the body of a response that switched protocols.
type switched struct {
	*heldBody
	connection io.Writer
}

func (s *switched) Write(p []byte) (int, error) {
	defer runtime.KeepAlive(s) // A connection that is being written is not forgotten.
	return s.connection.Write(p)
}

// CloseWrite is how httputil.ReverseProxy passes on a half-close.
func (s *switched) CloseWrite() error {
	if half, ok := s.connection.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return fmt.Errorf("CloseWrite: %w", http.ErrNotSupported)
}
