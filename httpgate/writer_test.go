package httpgate_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// optionalMethods lists what a handler can find on w by type assertion, other than Unwrap.
func optionalMethods(w http.ResponseWriter) (names []string) {
	for method := range reflect.TypeOf(w).Methods() {
		if method.Name != "Unwrap" {
			names = append(names, method.Name)
		}
	}
	return names
}

// These have the methods that both of net/http's writers have, with others that neither has together.
type (
	commonWriter interface {
		http.ResponseWriter
		io.StringWriter
		http.Flusher
		FlushError() error
		CloseNotify() <-chan bool
		SetReadDeadline(time.Time) error
		SetWriteDeadline(time.Time) error
		EnableFullDuplex() error
	}
	onlyCommon     struct{ commonWriter }
	pushesAndReads struct {
		commonWriter
		http.Pusher
		io.ReaderFrom
	}
	doesEverything struct {
		pushesAndReads
		http.Hijacker
	}
)

func TestAWrappedWriterHasJustTheMethodsOfTheOneBeneath(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		serve(t, http.HandlerFunc(func(own http.ResponseWriter, r *http.Request) {
			common := own.(commonWriter)
			for _, beneath := range []http.ResponseWriter{
				own, struct{ http.ResponseWriter }{own}, onlyCommon{common},
				pushesAndReads{commonWriter: common}, doesEverything{pushesAndReads: pushesAndReads{commonWriter: common}},
			} {
				httpgate.Limit(newPupil())(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					if got, want := optionalMethods(w), optionalMethods(beneath); w == beneath || !slices.Equal(got, want) {
						t.Errorf("%T around %T has %v, want a wrapper with %v", w, beneath, got, want)
					}
					if got := w.(interface{ Unwrap() http.ResponseWriter }).Unwrap(); got != beneath {
						t.Errorf("%T around %T unwraps to %T", w, beneath, got)
					}
				})).ServeHTTP(beneath, r)
			}
		})).get("/").want(t, http.StatusOK, "")
	})
}

func TestEveryWayToBeginAnAnswerMakesItsStatusFinal(t *testing.T) {
	ways := map[string]func(http.ResponseWriter){
		"Write":       func(w http.ResponseWriter) { _, _ = w.Write([]byte("ok")) },
		"WriteString": func(w http.ResponseWriter) { _, _ = w.(io.StringWriter).WriteString("ok") },
		"Copy":        func(w http.ResponseWriter) { _, _ = io.Copy(w, io.LimitReader(strings.NewReader("ok"), 2)) },
		"Flush":       func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		"FlushError":  func(w http.ResponseWriter) { _ = w.(commonWriter).FlushError() },
	}
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for name, begin := range ways {
			t.Run(name, func(t *testing.T) {
				p := newPupil()
				limited := httpgate.Limit(p)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					begin(w)
					w.WriteHeader(http.StatusServiceUnavailable) // too late, so the server ignores it
				}))
				s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/other-writer" {
						w = onlyCommon{w.(commonWriter)}
					}
					limited.ServeHTTP(w, r)
				}))
				for _, path := range []string{"/own-writer", "/other-writer"} {
					if got := s.get(path); got.status != http.StatusOK {
						t.Errorf("%s: got %+v", path, got)
					}
					p.wantResult(t, nil)
				}
			})
		}
	})
}

func TestAPushReachesTheServer(t *testing.T) {
	http2(t, httpgate.Limit(newPupil())(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// Go's client turns pushes off, which only the server's own writer knows.
		if err := w.(http.Pusher).Push("/style.css", nil); !errors.Is(err, http.ErrNotSupported) {
			t.Errorf("got %v", err)
		}
	}))).get("/").want(t, http.StatusOK, "")
}

type learningGate struct{ *permitgate.Gate }

func (learningGate) Learns() bool { return true }

func TestALearnerCostsOneAllocationWithTheServersOwnWriter(t *testing.T) {
	limited := httpgate.Limit(learningGate{newGate(t, 1)})(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(nil)
	}))
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			timed := r.WithContext(context.WithValue(r.Context(), http.ServerContextKey, &http.Server{WriteTimeout: time.Hour}))
			upload := r.WithContext(r.Context())
			upload.Body, upload.ContentLength = io.NopCloser(strings.NewReader("body")), 4
			for name, r := range map[string]*http.Request{"no timeout": r, "a WriteTimeout": timed, "a body": upload} {
				if got := testing.AllocsPerRun(1000, func() { limited.ServeHTTP(w, r) }); got != 1 {
					t.Errorf("%v allocations with %s", got, name)
				}
			}
		})).get("/").want(t, http.StatusOK, "")
	})
}
