package frameworks

import (
	"errors"
	"net/http"

	"connectrpc.com/connect"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// limitConnect refuses a call before it is decoded, in its client's own protocol.
func limitConnect(limiter permitgate.Limiter, service http.Handler) http.Handler {
	errorWriter := connect.NewErrorWriter()
	limit := httpgate.Limit(limiter, httpgate.WithRefusal(func(w http.ResponseWriter, r *http.Request, err error) {
		code, status := connect.CodeInternal, httpgate.Status(err)
		switch status {
		case http.StatusServiceUnavailable:
			code = connect.CodeUnavailable
		case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge:
			code = connect.CodeResourceExhausted
		}
		_ = errorWriter.Write(w, r, connect.NewError(code, errors.New(http.StatusText(status))))
	}))
	return limit(service)
}
