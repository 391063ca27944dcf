package main

import (
	"context"
	"io"
	"net"
	"net/http"
)

// A loopback is a server on a free local port, with a connection to it.
//
// They speak HTTP/2, so all requests share one connection. With HTTP/1 each
// request in flight would take two open files, and each timeout a fresh port.
type loopback struct {
	url    string
	server *http.Server
	conn   *http.ClientConn
}

func serve(handler http.Handler) (*loopback, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	l := &loopback{
		url: "http://" + listener.Addr().String(),
		// Enough streams that the connection is never the limit.
		server: &http.Server{Handler: handler, Protocols: &protocols, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxRate}},
	}
	go func() { _ = l.server.Serve(listener) }() // a failure shows in the requests

	// Not a Client, whose pool may dial more connections in a burst.
	transport := http.Transport{Protocols: &protocols}
	if l.conn, err = transport.NewClientConn(context.Background(), "http", listener.Addr().String()); err != nil {
		_ = l.server.Close()
		return nil, err
	}
	return l, nil
}

// get makes one request, and reads the whole reply.
func (l *loopback) get(ctx context.Context, path string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url+path, nil)
	if err != nil {
		return 0, err
	}
	reply, err := l.conn.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = reply.Body.Close() }()
	_, err = io.Copy(io.Discard, reply.Body)
	return reply.StatusCode, err
}

func (l *loopback) close() {
	_ = l.conn.Close()
	_ = l.server.Close()
}
