package httpgate

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"

	"github.com/permitgate/permitgate"
)

// refuseRevoked answers for a handler that its limiter cancelled, and that gave up
// as if its client had left. Silence would be a 200. The header goes back to what
// it was before the handler described an answer that never came.
func (c *config) refuseRevoked(w http.ResponseWriter, r *http.Request, before http.Header, cause error) {
	clear(w.Header())
	maps.Copy(w.Header(), before)
	c.respond(w, r, fmt.Errorf("%w: the limiter cancelled the request: %v", permitgate.ErrUnavailable, cause))
}

// abort ends a response so that its client cannot take it for whole. It does not return.
func abort(w http.ResponseWriter, r *http.Request) {
	// An outer handler may recover the panic. The deadline, or else the reset, then keeps
	// the server from ending the response in good order.
	control := http.NewResponseController(w)
	endsWithConnection := !r.ProtoAtLeast(1, 1) || w.Header().Get("Transfer-Encoding") == "identity"
	if control.SetWriteDeadline(longAgo) != nil || endsWithConnection {
		resetConnection(control)
	}
	panic(http.ErrAbortHandler)
}

func resetConnection(control *http.ResponseController) {
	conn, _, err := control.Hijack()
	if err != nil {
		return
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
