package httpgate

import "net/http"

// A response with this header and value has been retried enough.
const retryHeader, never = "Permitgate-Retry", "never"

// RefuseFinally is [Refuse] for a handler whose own call was refused, and has already been
// retried. The response has "Permitgate-Retry: never" in place of Retry-After. Then only
// the hop nearest to the overload retries, where each would multiply the attempts of the next.
func RefuseFinally(w http.ResponseWriter, r *http.Request, err error) {
	w.Header().Del("Retry-After")
	w.Header().Set(retryHeader, never)
	writeRefusal(w, r, passedOnStatus(r, err))
}

// Retryable reports whether a response is a refusal that is worth another attempt: a 429 or
// a 503 that is not from [RefuseFinally]. A nil response is not.
func Retryable(response *http.Response) bool {
	return response != nil && isWorthRetrying(response.StatusCode) && response.Header.Get(retryHeader) != never
}
