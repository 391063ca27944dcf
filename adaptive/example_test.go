package adaptive_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/httpgate"
)

func query(context.Context) error { return nil }

func Example() {
	ctx := context.Background()

	limiter, err := adaptive.New()
	if err != nil {
		log.Fatal(err)
	}
	err = limiter.Do(ctx, query)
	if errors.Is(err, permitgate.ErrOverloaded) {
		fmt.Println("try again later")
	}

	s := limiter.Snapshot()
	fmt.Println(err, s.Limit, s.Reason)
	// Output: <nil> 16 initial
}

func ExampleWithOverloadTest() {
	errTooManyConnections := errors.New("too many connections")

	limiter, err := adaptive.New(adaptive.WithOverloadTest(func(err error) bool {
		return adaptive.IsOverload(err) || errors.Is(err, errTooManyConnections)
	}))
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(limiter.Do(context.Background(), func(context.Context) error { return errTooManyConnections }))
	// Output: too many connections
}

func ExampleWithFairShare() {
	shares := map[string]int64{"gold": 3}

	limiter, err := adaptive.New(adaptive.WithFairShare(func(tenant string) int64 { return shares[tenant] }))
	if err != nil {
		log.Fatal(err)
	}
	err = permitgate.Run(context.Background(), limiter, permitgate.Request{Key: "gold", Route: "search"}, query)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleWithSharedBackend() {
	limiter, err := adaptive.New(adaptive.WithSharedBackend())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(limiter.Do(context.Background(), query))
	// Output: <nil>
}

func Example_server() {
	search := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "found") })

	limiter, err := adaptive.New()
	if err != nil {
		log.Fatal(err)
	}
	handler := http.TimeoutHandler(httpgate.Limit(limiter)(search), 2*time.Second, "")

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(response.Code, response.Body)
	// Output: 200 found
}
