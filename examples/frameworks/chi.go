package frameworks

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// chiRouter limits each tenant's routes, and leaves the health check alone.
func chiRouter(tenants permitgate.Limiter, health, orders http.HandlerFunc) http.Handler {
	router := chi.NewRouter()
	router.Get("/healthz", health)
	router.Route("/{tenant}", func(router chi.Router) {
		router.Use(httpgate.Limit(tenants, httpgate.WithKey(func(r *http.Request) string {
			return chi.URLParam(r, "tenant")
		})))
		router.Get("/orders", orders)
	})
	return router
}

// limitByChiRoute puts a self-tuning limit around a whole router, and names each route to it.
func limitByChiRoute(limiter permitgate.Limiter, router *chi.Mux) http.Handler {
	return httpgate.Limit(limiter, httpgate.WithRoute(func(r *http.Request) string {
		return router.Find(chi.NewRouteContext(), r.Method, r.URL.Path)
	}))(router)
}
