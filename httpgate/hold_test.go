package httpgate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

func TestALimiterCanCancelAHandler(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		l := newLandlord()
		replied := serve(&http.Server{WriteTimeout: time.Minute, Handler: httpgate.Limit(l)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			w.WriteHeader(http.StatusConflict)
			fmt.Fprint(w, r.Context().Value(leaseKey{}), " ", context.Cause(r.Context()))
		}))}).startGet("/")
		synctest.Wait()
		l.cancel()
		(<-replied).want(t, http.StatusConflict, "lease evicted")
		l.wantFinished(t, 1)
	})
}

func TestACancelledHandlersSilenceIsA503(t *testing.T) {
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		l := newLandlord()
		replied := serve(&http.Server{Handler: httpgate.Limit(l)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
		}))}).startGet("/")
		l.cancel()
		(<-replied).wantRefusal(t, http.StatusServiceUnavailable, spread)
	})
}

func TestAGrantThatIsCancelledAlreadyStartsNoLiveWork(t *testing.T) {
	spent := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return permitgate.Grant{Context: ctx}, nil
	})
	record(httpgate.Limit(spent)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Context().Err() == nil {
			t.Error("the handler's context is live")
		}
	})))
}

func TestAnEarlyReleaseLeavesTheHandlerToItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLandlord()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		httpgate.Limit(l)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			httpgate.Release(r.Context())
			l.wantFinished(t, 1)
			<-r.Context().Done()
			if err := r.Context().Err(); err != context.DeadlineExceeded {
				t.Errorf("the context ended with %v, want the client's deadline", err)
			}
		})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		l.wantFinished(t, 1)
	})
}

func TestALimiterCanCancelAnOutgoingRequestAndItsBody(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		for _, handler := range []http.HandlerFunc{silent, streamUntilLeft} {
			l := newLandlord()
			replied := serve(&http.Server{Handler: handler}).limitedBy(l).startGet("/")
			l.wantFinished(t, 0)
			l.cancel()
			if err := (<-replied).err; !errors.Is(err, errEvicted) && !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			l.wantFinished(t, 1)
		}
	})
}

func TestReleasingAnEmptyResponseDoesNotCancelItsTrailers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "0")
			w.(http.Flusher).Flush()
			time.Sleep(time.Second)
			w.Header().Set(http.TrailerPrefix+"Sum", "42")
		})}
		server.Protocols.SetUnencryptedHTTP2(true)
		l := newLandlord()
		s, _ := inMemory(t, server)
		response, err := s.limitedBy(l).Client().Get(s.URL)
		check(t, err)
		l.wantFinished(t, 1)
		_, err = io.ReadAll(response.Body)
		check(t, errors.Join(err, response.Body.Close()))
		if got := response.Trailer.Get("Sum"); got != "42" {
			t.Errorf("the trailer is %q", got)
		}
	})
}

func TestALimiterThatCancelsASwitchedConnectionClosesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLandlord()
		s, _ := inMemory(t, &http.Server{Handler: http.HandlerFunc(switchToEcho)})
		conn, _ := s.limitedBy(l).upgrade()
		wantEcho(t, conn)
		l.cancel()
		l.wantFinished(t, 1)
		if _, err := io.WriteString(conn, "ping"); err == nil {
			t.Error("the connection is still open")
		}
	})
}

func TestASwitchedConnectionOutlivesItsContextUnderALimiterThatCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLandlord()
		s, _ := inMemory(t, &http.Server{Handler: http.HandlerFunc(switchToEcho)})
		conn, leave := s.limitedBy(l).upgrade()
		leave()
		l.wantFinished(t, 0)
		wantEcho(t, conn)
		check(t, conn.Close())
		l.wantFinished(t, 1)
	})
}
