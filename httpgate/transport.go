package httpgate

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/permitgate/permitgate"
)

// Transport returns a RoundTripper that sends each request through next, or
// [http.DefaultTransport] if that is nil, under a permit of g. A request that gets
// no permit is not sent, and fails with the gate's error.
//
// The permit is held until the response body is closed, is read to its end or to
// an error, or the request's context ends. A response that cannot have a body
// releases it at once. The body of a "101 Switching Protocols" stays writable
// and, like its connection, outlives the context.
func Transport(g *permitgate.Gate, next http.RoundTripper, opts ...TransportOption) http.RoundTripper {
	require(g != nil, "the gate is nil")
	c := newConfig(opts)
	if next == nil {
		next = http.DefaultTransport
	}
	return &transport{config: c, gate: g, next: next}
}

type transport struct {
	*config
	gate *permitgate.Gate
	next http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.exempt(r) {
		return t.next.RoundTrip(r)
	}
	permit, err := t.gate.AcquireN(r.Context(), t.weigh(r))
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // a RoundTripper's duty, even when it fails
		}
		return nil, err
	}
	defer func() { permit.Release() }()

	response, err := t.next.RoundTrip(r)
	if err == nil && response != nil && hasBody(r, response) {
		response.Body = holdUntilDone(r.Context(), response, permit)
		permit = nil // the body's from here on
	}
	return response, err
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}

// hasBody does not rely on http.NoBody alone, which HTTP/2 does not use.
func hasBody(r *http.Request, response *http.Response) bool {
	return response.Body != nil && response.Body != http.NoBody && r.Method != http.MethodHead &&
		response.StatusCode != http.StatusNoContent && response.StatusCode != http.StatusNotModified
}

func holdUntilDone(ctx context.Context, response *http.Response, permit *permitgate.Permit) io.ReadCloser {
	body := &heldBody{body: response.Body, release: permit.Release}
	if connection, ok := response.Body.(io.Writer); ok && response.StatusCode == http.StatusSwitchingProtocols {
		return &heldConnection{body, connection}
	}
	// The transport abandons the response when the context ends, and callers that
	// see as much often never close it.
	stop := context.AfterFunc(ctx, permit.Release)
	body.release = func() {
		stop()
		permit.Release()
	}
	return body
}

// A heldBody is a response body with its request's permit.
type heldBody struct {
	body    io.ReadCloser
	release func()
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil {
		b.release()
	}
	return n, err
}

func (b *heldBody) Close() error {
	defer b.release()
	return b.body.Close()
}

// A heldConnection is the body of a response that switched protocols.
type heldConnection struct {
	*heldBody
	io.Writer
}

// CloseWrite is how httputil.ReverseProxy passes on a half-close.
func (c *heldConnection) CloseWrite() error {
	if half, ok := c.Writer.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return fmt.Errorf("CloseWrite: %w", http.ErrNotSupported)
}
