//go:build unix

package workload

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
)

func init() { register(loopbackWorkloads) }

// loopbackWorkloads measure the processor time of whole requests, the client's included.
func loopbackWorkloads() []Workload {
	const bare = "bare"
	refuseBare := func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
		})
	}
	return []Workload{{
		Name: "loopback-cpu", Ops: 8_000,
		Sides: []Side{
			{Adaptive, overLoopback(limitAdaptive, http.StatusOK)},
			{adaptiveTimed, overLoopback(limitTimed, http.StatusOK)},
			{Failsafe, overLoopback(limitFailsafe, http.StatusOK)},
			{bare, overLoopback(unlimited, http.StatusOK)},
		},
		Comparisons: []Comparison{{Adaptive, bare, 1 / 1.08}, {adaptiveTimed, bare, 0}, {Failsafe, bare, 0}},
	}, {
		Name: "loopback-cpu-refused", Ops: 8_000,
		Sides: []Side{
			{Gate, overLoopback(refuseGate, http.StatusServiceUnavailable)},
			{Failsafe, overLoopback(refuseFailsafe, http.StatusTooManyRequests)},
			{bare, overLoopback(refuseBare, http.StatusServiceUnavailable)},
		},
		Comparisons: []Comparison{{Gate, bare, 0}, {Failsafe, bare, 0}},
	}}
}

// overLoopback has several HTTP/1 connections each send one request after another.
func overLoopback(wrap middleware, status int) func(int) Sample {
	const connections = 8
	return func(ops int) Sample {
		server := httptest.NewServer(wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "hello\n")
		})))
		defer server.Close()
		var clients [connections]*client
		for i := range clients {
			clients[i] = dial(server.Listener.Addr())
			defer clients[i].close()
		}
		warmUp(func() { clients[0].get(status) })
		each := max(1, ops/connections)
		return onCPU(each*connections, func() {
			var done sync.WaitGroup
			for _, c := range clients {
				done.Go(func() {
					for range each {
						c.get(status)
					}
				})
			}
			done.Wait()
		})
	}
}

// A client is one connection. An http.Client costs more than the server does, and would
// make any middleware's share look small.
type client struct {
	conn      net.Conn
	responses *bufio.Reader
}

var getOrders = []byte("GET /orders HTTP/1.1\r\nHost: bench\r\n\r\n")

func dial(server net.Addr) *client {
	conn, err := net.Dial(server.Network(), server.String())
	check(err)
	return &client{conn, bufio.NewReader(conn)}
}

func (c *client) get(status int) {
	_, err := c.conn.Write(getOrders)
	check(err)
	response, err := http.ReadResponse(c.responses, nil)
	check(err)
	check(response.Body.Close()) // which reads the rest of it
	expect(response.StatusCode == status)
}

func (c *client) close() { check(c.conn.Close()) }
