package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/debuggate"
)

// A service has two servers, so that its metrics and its page are not public, and stay
// readable while it is overloaded or draining.
type service struct {
	limits        *limits
	public, admin *http.Server
	logger        *log.Logger
}

func newService(c config, handler http.Handler, logger *log.Logger) (*service, error) {
	registry := prometheus.NewRegistry()
	l, err := newLimits(c, registry)
	if err != nil {
		return nil, err
	}
	public := http.NewServeMux()
	public.Handle("GET /checkout", l.limit(permitgate.PriorityHigh, handler))
	public.Handle("GET /search", l.limit(permitgate.PriorityNormal, handler))
	public.Handle("GET /report", l.limit(permitgate.PriorityLow, handler))

	admin := http.NewServeMux()
	admin.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	admin.Handle("GET /debug/permitgate", debuggate.Handler(map[string]permitgate.Limiter{"api": l.both}))
	return &service{
		limits: l, logger: logger,
		public: &http.Server{Handler: withoutBodies(public), ReadTimeout: 30 * time.Second},
		admin:  &http.Server{Handler: withoutBodies(admin), ReadTimeout: 30 * time.Second},
	}, nil
}

// withoutBodies turns away what no route here takes. A body that never arrives
// would hold up a shutdown.
func withoutBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // or the server waits to discard it
		http.Error(w, "this service takes no request body", http.StatusBadRequest)
	})
}

// serve runs both servers until ctx ends or one of them fails, and reloads the
// plans on each hangup.
func (s *service) serve(ctx context.Context, public, admin net.Listener, hangups <-chan os.Signal, grace time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	for server, listener := range map[*http.Server]net.Listener{s.public: public, s.admin: admin} {
		group.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	group.Go(func() error {
		s.reloadOn(ctx, hangups)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		return s.shutDown(ctx)
	})
	return group.Wait()
}

func (s *service) reloadOn(ctx context.Context, hangups <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		if err := s.limits.reload(); err != nil {
			s.logger.Printf("kept the old limits: %v", err)
		} else {
			s.logger.Print("reloaded the limits")
		}
	}
}

// shutDown closes the limiters before the servers. Server.Shutdown alone would
// work through the whole backlog; this way waiters and newcomers get a 503 at
// once, and can go elsewhere.
func (s *service) shutDown(ctx context.Context) error {
	s.limits.refuseAll()
	s.logger.Printf("draining %d requests", s.limits.total.Snapshot().Active)
	if err := s.limits.total.Drain(ctx); err != nil {
		err = fmt.Errorf("cut off %d requests that outlasted -grace: %w", s.limits.total.Snapshot().Active, err)
		return errors.Join(err, s.public.Close(), s.admin.Close())
	}
	// A permit is released before the response is flushed, which this waits for.
	return errors.Join(stop(ctx, "public", s.public), stop(ctx, "admin", s.admin))
}

// stop closes the connections that a failed Shutdown leaves open.
func stop(ctx context.Context, name string, server *http.Server) error {
	if err := server.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("cut off the %s server's connections that outlasted -grace: %w", name, err), server.Close())
	}
	return nil
}
