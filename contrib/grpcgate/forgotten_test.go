package grpcgate_test

import (
	"io"
	"runtime"
	"testing"

	"google.golang.org/grpc"

	"github.com/permitgate/permitgate"
)

func TestAStreamWhoseEndIsNeverReadGivesItsPermitBackWhenCollected(t *testing.T) {
	g := must(permitgate.New(2))
	for _, onClient := range [][]grpc.DialOption{nil, limitedClient(g)} {
		conn := chat(t, func(stream grpc.ServerStream) error { return stream.SendMsg(request) }, nil, onClient...)
		kept := openChat(t, conn)
		for range 3 {
			if err := must(conn.NewStream(t.Context(), bidirectional, "/test/Chat")).RecvMsg(newRequest()); err != nil {
				t.Fatal(err)
			}
			eventually(t, "the forgotten stream's permit", func() bool { runtime.GC(); return g.Active() < 2 })
		}
		if onClient != nil && g.Active() != 1 {
			t.Error("a stream that is still in use lost its permit")
		}
		if got, err := receiveAll(kept); got != 1 || err != io.EOF {
			t.Errorf("the kept stream gave %d messages and %v", got, err)
		}
	}
}
