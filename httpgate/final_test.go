package httpgate_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

func TestAFinalRefusalHasTheUsualStatusAndIsNotRetryable(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	for err, status := range map[error]int{permitgate.ErrShed: 503, permitgate.ErrKeyLimit: 429, permitgate.ErrTooHeavy: 413, errors.New("down"): 502} {
		usual, final := httptest.NewRecorder(), httptest.NewRecorder()
		final.Header().Set("Retry-After", "1")
		httpgate.Refuse(usual, r, err)
		httpgate.RefuseFinally(final, r, err)
		if h := final.Header(); final.Code != status || h.Get("Retry-After") != "" || h.Get("Permitgate-Retry") != "never" {
			t.Errorf("%v gives %d with %v", err, final.Code, h)
		}
		retryable := func(w *httptest.ResponseRecorder) bool {
			return httpgate.Retryable(&http.Response{StatusCode: w.Code, Header: w.Header()})
		}
		if retryable(final) || retryable(usual) != errors.Is(err, permitgate.ErrOverloaded) {
			t.Errorf("%v: the usual refusal is retryable: %v; the final one: %v", err, retryable(usual), retryable(final))
		}
	}
	if httpgate.Retryable(nil) {
		t.Error("no response is retryable")
	}
}
