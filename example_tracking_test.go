package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"path"
	"strings"
	"time"

	"github.com/permitgate/permitgate"
)

// exportReport forgets its permit on one path.
func exportReport(ctx context.Context, gate *permitgate.Gate, tenant string, rows int) error {
	_, permit, err := permitgate.Acquire(ctx, gate, permitgate.Request{Key: tenant})
	if err != nil {
		return err
	}
	if rows == 0 {
		return errors.New("nothing to export")
	}
	permit.Release()
	return nil
}

func ExampleGate_Holders() {
	gate, err := permitgate.New(4, permitgate.WithTracking())
	if err != nil {
		log.Fatal(err)
	}
	_ = exportReport(context.Background(), gate, "acme", 10)
	_ = exportReport(context.Background(), gate, "globex", 0)

	for _, holder := range gate.Holders() {
		function, _, _ := strings.Cut(holder.Stack, "\n")
		fmt.Println(holder.Weight, holder.Key, path.Base(function))
	}
	// Output: 1 globex permitgate_test.exportReport
}

func ExampleWithLongHold() {
	gate, err := permitgate.New(4, permitgate.WithLongHold(time.Minute, func(h permitgate.Holder) {
		log.Printf("a permit may have leaked: %v", h)
	}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(exportReport(context.Background(), gate, "acme", 10))
	// Output: <nil>
}

// A page for operators, beside /debug/pprof/permitgate.
func ExampleWithTracking() {
	gate, err := permitgate.New(4, permitgate.WithTracking())
	if err != nil {
		log.Fatal(err)
	}
	debug := http.NewServeMux()
	debug.HandleFunc("/debug/pprof/", pprof.Index) // from net/http/pprof
	debug.HandleFunc("/debug/holders", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		for _, holder := range gate.Holders() {
			fmt.Fprintln(w, holder)
		}
	})

	_ = exportReport(context.Background(), gate, "globex", 0)
	page := httptest.NewRecorder()
	debug.ServeHTTP(page, httptest.NewRequest("GET", "/debug/holders", nil))
	fmt.Println(strings.Contains(page.Body.String(), "exportReport"))
	// Output: true
}
