package main

import (
	"context"
	"io"
	"net"
	"net/http"
)

// A loopback is a server on a free local port, with a client for it.
//
// They speak HTTP/2, so all requests share one connection. With HTTP/1 each
// request in flight would take two open files, and each timeout a fresh port.
type loopback struct {
	url    string
	server *http.Server
	client *http.Client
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
		client: &http.Client{Transport: &http.Transport{Protocols: &protocols, MaxConnsPerHost: 1}},
	}
	go func() { _ = l.server.Serve(listener) }() // a failure shows in the requests
	return l, nil
}

// get makes one request, and reads the whole reply.
func (l *loopback) get(ctx context.Context) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url, nil)
	if err != nil {
		return 0, err
	}
	reply, err := l.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = reply.Body.Close() }()
	_, err = io.Copy(io.Discard, reply.Body)
	return reply.StatusCode, err
}

func (l *loopback) close() {
	l.client.CloseIdleConnections()
	_ = l.server.Close()
}
