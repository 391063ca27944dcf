package grpcgate_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
)

func TestLargeUploadsOnOneConnectionAreAllServed(t *testing.T) {
	large := &healthpb.HealthCheckRequest{Service: strings.Repeat("x", 1<<20)}
	for _, onServer := range [][]grpc.ServerOption{nil, limited(must(permitgate.New(2))).options()} {
		conn := chat(t, func(stream grpc.ServerStream) error { return stream.RecvMsg(newRequest()) }, onServer)
		var uploads sync.WaitGroup
		for range 10 {
			stream := openChat(t, conn)
			uploads.Go(func() {
				_ = stream.SendMsg(large) // the status tells
				if _, err := receiveAll(stream); err != io.EOF {
					t.Error(err)
				}
			})
		}
		uploads.Wait()
	}
}

func TestAnIdleLimiterChangesNoOrdinaryExchange(t *testing.T) {
	echo := func(stream grpc.ServerStream) error {
		for message := newRequest(); stream.RecvMsg(message) == nil; {
			if err := stream.SendMsg(message); err != nil {
				return err
			}
		}
		return nil
	}
	for name, handler := range map[string]func(grpc.ServerStream) error{
		"echo":        echo,
		"no answer":   func(grpc.ServerStream) error { return nil },
		"early error": func(grpc.ServerStream) error { return status.Error(codes.PermissionDenied, "no") },
		"late error":  func(stream grpc.ServerStream) error { _ = echo(stream); return status.Error(codes.Canceled, "my own") },
		"metadata": func(stream grpc.ServerStream) error {
			method, _ := grpc.MethodFromServerStream(stream)
			_, hasDeadline := stream.Context().Deadline()
			stream.SetTrailer(metadata.Pairs("seen", fmt.Sprint(method, hasDeadline)))
			return errors.Join(grpc.SendHeader(stream.Context(), metadata.Pairs("first", "1")), echo(stream))
		},
	} {
		transcript := func(onServer []grpc.ServerOption, onClient ...grpc.DialOption) string {
			stream := openChat(t, chat(t, handler, onServer, onClient...))
			_, _, _ = stream.SendMsg(request), stream.SendMsg(request), stream.CloseSend() // the status tells
			header, _ := stream.Header()
			messages, err := receiveAll(stream)
			return fmt.Sprint(header, messages, err, stream.Trailer())
		}
		want := transcript(nil)
		for _, newLimiter := range []func() permitgate.Limiter{
			func() permitgate.Limiter { return must(permitgate.New(1)) },
			func() permitgate.Limiter { return newPupil() },
			func() permitgate.Limiter { return newLandlord() },
		} {
			if got := transcript(limited(newLimiter()).options(), limitedClient(newLimiter())...); got != want {
				t.Errorf("%s behind a %T: got %s, want %s", name, newLimiter(), got, want)
			}
		}
	}
}
