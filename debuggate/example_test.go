package debuggate_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/debuggate"
	"github.com/permitgate/permitgate/httpgate"
)

func ExampleHandler() {
	search := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

	gate, err := permitgate.New(50, permitgate.WithMaxWait(time.Second))
	if err != nil {
		log.Fatal(err)
	}
	limiter := permitgate.DryRun(gate)
	handler := httpgate.Limit(limiter)(search)

	admin := http.NewServeMux()
	admin.Handle("GET /debug/permitgate", debuggate.Handler(map[string]permitgate.Limiter{"api": limiter}))

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	response := httptest.NewRecorder()
	admin.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/permitgate?format=json", nil))
	var page struct {
		Limiters []struct {
			Name  string
			Calls json.RawMessage
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", page.Limiters[0])
	// Output: {api {"admitted":1,"refused":0,"would_refuse":0}}
}
