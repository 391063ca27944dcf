package main

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Both gRPC services have one method with empty messages, so the demo needs no generated code.
const method = "/chain.Hop/Serve"

type handler = func(context.Context) error

func register(server *grpc.Server, serve handler) {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "chain.Hop", Methods: []grpc.MethodDesc{{
		MethodName: "Serve",
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			request := new(emptypb.Empty)
			if err := decode(request); err != nil {
				return nil, err
			}
			return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: method}, func(ctx context.Context, _ any) (any, error) {
				return new(emptypb.Empty), serve(ctx)
			})
		},
	}}}, nil)
}

func call(ctx context.Context, conn *grpc.ClientConn) error {
	return conn.Invoke(ctx, method, new(emptypb.Empty), new(emptypb.Empty))
}
