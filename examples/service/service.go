package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// A service has two servers, so that clients cannot resize it, and so that its
// metrics stay readable while it is overloaded or draining.
type service struct {
	*limits
	public, admin *http.Server
	logger        *log.Logger
}

func newService(c config, handler http.Handler, logger *log.Logger) (*service, error) {
	provider, metricsPage, err := newPrometheus()
	if err != nil {
		return nil, err
	}
	l, err := newLimits(c, provider)
	if err != nil {
		return nil, err
	}
	s := &service{limits: l, logger: logger}

	// The tenant's limit comes first, so that its backlog never sits in the queue
	// that all tenants share.
	perTenant, shared := httpgate.BulkheadMiddleware(l.tenants, tenantOf), httpgate.Middleware(l.workers)
	public := http.NewServeMux()
	public.Handle("GET /work", perTenant(shared(handler)))
	s.public = &http.Server{Handler: withoutBodies(public), ReadTimeout: 30 * time.Second}

	admin := http.NewServeMux()
	admin.Handle("GET /metrics", metricsPage)
	admin.HandleFunc("PUT /capacity/{units}", s.resize)
	s.admin = &http.Server{Handler: withoutBodies(admin), ReadTimeout: 30 * time.Second}
	return s, nil
}

// withoutBodies turns away what no route here takes. A body that never arrives
// would hold up a shutdown, and an unread one hides that its client has left.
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

// tenantOf trusts a header, and requests without it share one limit. A real
// service uses an authenticated identity, or a client could make up tenants.
func tenantOf(r *http.Request) string { return r.Header.Get("X-Tenant") }

func (s *service) resize(w http.ResponseWriter, r *http.Request) {
	units, err := strconv.ParseInt(r.PathValue("units"), 10, 64)
	if err == nil {
		err = s.workers.Resize(units)
	}
	switch {
	case errors.Is(err, permitgate.ErrClosed):
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, "the capacity must be a whole number, 0 or more", http.StatusBadRequest)
	default:
		s.logger.Printf("capacity is now %d", units)
		w.WriteHeader(http.StatusNoContent)
	}
}

// serve runs both servers until ctx ends or one of them fails.
func (s *service) serve(ctx context.Context, public, admin net.Listener, grace time.Duration) error {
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
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		return s.shutDown(ctx)
	})
	return group.Wait()
}

// shutDown closes the limits before the servers. Server.Shutdown alone would
// work through the whole backlog; this way waiters and newcomers get a 503 at
// once, and can go elsewhere.
func (s *service) shutDown(ctx context.Context) error {
	s.tenants.Close()
	s.workers.Close()
	s.logger.Printf("draining %d requests", s.workers.Active())
	if err := s.workers.Drain(ctx); err != nil {
		err = fmt.Errorf("cut off %d requests that outlasted -grace: %w", s.workers.Active(), err)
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
