package permitgate_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

func TestInADryRunTheMiddlewareNeitherWaitsNorRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals refusalLog
		dry := permitgate.DryRun(newGate(t, 1, permitgate.WithMaxWait(1500*time.Millisecond), refusals.option()))
		handler := httpgate.Limit(dry, httpgate.WithMaxWait(time.Nanosecond))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			_, _ = io.Copy(w, r.Body)
		}))
		began := time.Now()
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() {
				response := httptest.NewRecorder()
				handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("echo")))
				if response.Code != http.StatusOK || response.Body.String() != "echo" {
					t.Errorf("got %d %s", response.Code, response.Body)
				}
			})
		}
		clients.Wait()
		wantEqual(t, "time taken", time.Since(began), time.Second)
		time.Sleep(time.Second)
		wantEqual(t, "refusals predicted", len(refusals.take()), 3)
		wantUse(t, dry, 0, 0)
	})
}
