package main

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/contrib/grpcgate"
	"github.com/permitgate/permitgate/httpgate"
)

// The services, in the order that a request meets them.
const (
	front = iota // HTTP
	middle
	last
	hops
)

// settings describe one service.
type settings struct {
	Hop      int
	Next     string // the address of the service that it calls
	Together bool   // it propagates, throttles its retries and refuses finally
	Tunes    bool   // its limit tunes itself, and is not just a bound on its memory
}

// A service is one hop.
type service struct {
	settings
	attempts atomic.Int64 // calls received, refused ones included
	workers  workers      // of the last
	next     *grpc.ClientConn
	stop     func()
}

// startService serves on the listener until it is closed.
func startService(s settings, listener net.Listener, dial ...grpc.DialOption) (*service, error) {
	limiter, err := s.newLimiter()
	if err != nil {
		return nil, err
	}
	v := &service{settings: s}
	v.workers.resize(allWorkers)
	if s.Hop != last {
		if v.next, err = grpc.NewClient("passthrough:///"+s.Next, append(dial, v.clientOptions()...)...); err != nil {
			return nil, err
		}
		v.next.Connect()
	}
	if s.Hop == front {
		v.serveHTTP(listener, limiter)
	} else {
		v.serveGRPC(listener, limiter)
	}
	return v, nil
}

func (s settings) newLimiter() (permitgate.Limiter, error) {
	if s.Tunes {
		return adaptive.New()
	}
	return permitgate.New(1000, permitgate.WithShedding())
}

func (v *service) close() {
	v.stop()
	if v.next != nil {
		_ = v.next.Close()
	}
}

func (v *service) clientOptions() []grpc.DialOption {
	plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
	noLimit := permitgate.Chain()
	if !v.Together {
		return []grpc.DialOption{plaintext, eagerRetries, grpc.WithChainUnaryInterceptor(grpcgate.LimitUnaryClient(noLimit))}
	}
	propagate := grpc.WithChainUnaryInterceptor(grpcgate.LimitUnaryClient(noLimit, grpcgate.WithPropagation()))
	return []grpc.DialOption{plaintext, throttledRetries, propagate}
}

// serveHTTP faces the users, so it decides their priorities and believes none of their claims.
func (v *service) serveHTTP(listener net.Listener, limiter permitgate.Limiter) {
	limit := httpgate.Limit(limiter, httpgate.WithPriority(func(r *http.Request) permitgate.Priority {
		if r.URL.Path == "/checkout" {
			return permitgate.PriorityHigh
		}
		return permitgate.PriorityNormal
	}))
	limited := http.TimeoutHandler(limit(http.HandlerFunc(v.passOnHTTP)), deadline, "")
	server := &http.Server{ReadHeaderTimeout: deadline, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.attempts.Add(1)
		limited.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	v.stop = func() { _ = server.Close() }
}

func (v *service) passOnHTTP(w http.ResponseWriter, r *http.Request) {
	if !v.Together {
		if err := call(r.Context(), v.next); err != nil {
			httpgate.Refuse(w, r, err)
		}
		return
	}
	if err := call(r.Context(), v.next); err != nil {
		httpgate.RefuseFinally(w, r, err)
	}
}

func (v *service) serveGRPC(listener net.Listener, limiter permitgate.Limiter) {
	limit := grpcgate.LimitUnary(limiter, grpcgate.WithPropagation())
	if !v.Together {
		limit = grpcgate.LimitUnary(limiter)
	}
	count := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		v.attempts.Add(1)
		return next(ctx, request)
	}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(count, limit), grpc.WaitForHandlers(true))
	if v.Hop == last {
		register(server, v.workers.serve)
	} else {
		register(server, v.passOnGRPC)
	}
	go func() { _ = server.Serve(listener) }()
	v.stop = server.Stop
}

func (v *service) passOnGRPC(ctx context.Context) error {
	if !v.Together {
		return call(ctx, v.next)
	}
	return grpcgate.RefuseFinally(ctx, call(ctx, v.next))
}

// step makes a service a [hop].
func (v *service) step(workers int) (attempts int64, err error) {
	v.workers.resize(workers)
	return v.attempts.Swap(0), nil
}
