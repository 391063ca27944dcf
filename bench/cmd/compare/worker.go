package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

// A worker is another build of this command, which runs a side when it is asked
// to and sleeps otherwise. It first lists its sides, and then answers each order
// with a sample, all in JSON.
type worker struct {
	sides   []sideID
	orders  *json.Encoder
	samples *json.Decoder
	stop    func()
}

type sideID struct{ Workload, Side string }

type order struct {
	sideID
	Ops int
}

// serve is the worker's end. It returns when the orders end.
func serve(workloads []workload.Workload, in io.Reader, out io.Writer) error {
	var ids []sideID
	sides := map[sideID]workload.Side{}
	for _, w := range workloads {
		for _, side := range w.Sides {
			id := sideID{w.Name, side.Name}
			ids, sides[id] = append(ids, id), side
		}
	}
	orders, replies := json.NewDecoder(in), json.NewEncoder(out)
	err := replies.Encode(ids)
	for err == nil && orders.More() {
		var o order
		if err := orders.Decode(&o); err != nil {
			return err
		}
		side, ok := sides[o.sideID]
		if !ok {
			return fmt.Errorf("workload %q has no side %q", o.Workload, o.Side)
		}
		runtime.GC()
		sample := side.Run(o.Ops)
		if counts := takeCounts(o.Ops); counts != nil {
			sample.Extra = counts
		}
		runtime.GC() // or a collection could run on into the next side's turn
		err = replies.Encode(sample)
	}
	return err
}

func startWorker(binary string) (*worker, error) {
	cmd := exec.Command(binary, "-serve")
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	w := &worker{orders: json.NewEncoder(in), samples: json.NewDecoder(out), stop: func() {
		_, _ = in.Close(), cmd.Wait() // a worker that fails says why on standard error
	}}
	if err := w.samples.Decode(&w.sides); err != nil {
		w.stop()
		return nil, fmt.Errorf("reading the worker's sides: %w", err)
	}
	return w, nil
}

// side runs one of the worker's sides under that name. It panics if the side
// fails, as one in this process does.
func (w *worker) side(name string, id sideID) workload.Side {
	return workload.Side{Name: name, Run: func(ops int) (sample workload.Sample) {
		if err := errors.Join(w.orders.Encode(order{id, ops}), w.samples.Decode(&sample)); err != nil {
			panic(fmt.Errorf("the worker failed at %s, %s: %w", id.Workload, id.Side, err))
		}
		return sample
	}}
}
