//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// A hasher is an HTTP server whose handler only computes. It is a process of its
// own, so that it does not hold up its clients.
type hasher struct {
	yields bool
	stop   func() error // nil if none runs
	client *http.Client
	url    string
}

func (h *hasher) guard(contender int) (call, error) {
	if err := h.close(); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	server := exec.Command(self, fmt.Sprint("-serve=", contender), fmt.Sprint("-yields=", h.yields))
	server.Stderr = os.Stderr
	stdin, inErr := server.StdinPipe()
	stdout, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	h.stop = func() error {
		client.CloseIdleConnections()
		return errors.Join(stdin.Close(), server.Wait())
	}
	h.client = client
	if _, err := fmt.Fscanln(stdout, &h.url); err != nil {
		return nil, fmt.Errorf("read the server's address: %w", err)
	}
	return h.route("/"), nil
}

func (h *hasher) route(path string) call {
	return func(ctx context.Context) error { return get(ctx, h.client, h.url+path) }
}

func (h *hasher) close() error {
	stop := h.stop
	if h.stop = nil; stop == nil {
		return nil
	}
	return stop()
}

func get(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	if response.StatusCode == http.StatusServiceUnavailable {
		err = errMissed
	}
	return errors.Join(err, response.Body.Close())
}

// serveHashes prints its URL, and serves on two processors until its input ends. A
// handler that yields stands for one that also takes locks or does a little I/O.
func serveHashes(limiter permitgate.Limiter, yields bool) error {
	runtime.GOMAXPROCS(2)
	mux := http.NewServeMux()
	mux.HandleFunc("/ping", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		if http.NewResponseController(w).Flush() == nil {
			<-r.Context().Done()
		}
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		var sum [sha256.Size]byte
		for i := range 30_000 {
			sum = sha256.Sum256(sum[:])
			if yields && i%2000 == 0 {
				runtime.Gosched()
			}
		}
		fmt.Fprintf(w, "%x\n", sum)
	})
	server := httptest.NewServer(httpgate.Limit(limiter)(mux))
	fmt.Println(server.URL)
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
