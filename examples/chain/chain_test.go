package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
)

func TestMain(m *testing.M) {
	runAsServiceIfAsked()
	os.Exit(m.Run())
}

// inBubble runs a test on one processor. In Go 1.26 all of a bubble's timers share one state of
// the race detector, which aborts if two threads fire timers at once (go.dev/issue/78156).
func inBubble(t *testing.T, test func(*testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test)
}

// inMemory runs the services in this process, on a synctest bubble's clock.
func inMemory() network {
	var listeners sync.Map
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		listener, _ := listeners.Load(address)
		return listener.(*bufconn.Listener).DialContext(ctx)
	}
	return network{
		start: func(s settings) (hop, string, error) {
			listener, address := bufconn.Listen(1<<14), fmt.Sprint("hop:", s.Hop+1)
			listeners.Store(address, listener)
			v, err := startService(s, listener, grpc.WithContextDialer(dial))
			return v, address, err
		},
		transport: &http.Transport{
			MaxIdleConnsPerHost: 1000,
			DialContext:         func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
		},
	}
}

func TestUrgentRequestsSurviveADipOnlyIfTheServicesWorkTogether(t *testing.T) {
	p := plan{before: 2, dip: 6, after: 0}
	dipOf := func(together bool) (dip summary) {
		inBubble(t, func(t *testing.T) {
			seconds, err := inMemory().run(t.Context(), p, together)
			if err != nil {
				t.Fatal(err)
			}
			dip = summarize(seconds[p.before:])
		})
		return dip
	}
	alone, together := dipOf(false), dipOf(true)
	t.Logf("\nalone    %v\ntogether %v", alone, together)
	if together.urgent < 0.95 || alone.urgent > 0.8 {
		t.Errorf("%.2f of the urgent requests succeed, and %.2f with each service alone", together.urgent, alone.urgent)
	}
	if together.attempts[last] > 1.2 || alone.attempts[last] < 2 {
		t.Errorf("the last service gets %.1f calls a request, and %.1f with each alone", together.attempts[last], alone.attempts[last])
	}
}

// How many requests succeed depends on the machine, so this only looks for the table.
func TestTheDemoRunsThreeProcesses(t *testing.T) {
	var out strings.Builder
	if err := demo(t.Context(), &out, loopback(), plan{before: 1, dip: 1}); err != nil {
		t.Fatal(err)
	}
	_, row, _ := strings.Cut(out.String(), "whole dip")
	var goodput, urgent, atFront, atMiddle, atLast float64
	if _, err := fmt.Sscanf(row, " | %f %f%% %f %f %f", &goodput, &urgent, &atFront, &atMiddle, &atLast); err != nil {
		t.Errorf("%v, in:\n%s", err, &out)
	}
}

func TestABadPlanIsRefused(t *testing.T) {
	if err := demo(t.Context(), new(strings.Builder), loopback(), plan{before: 1}); err == nil {
		t.Error("a dip of no seconds was accepted")
	}
}
