package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
)

// serviceVariable holds the settings of a process that is to be a service.
const serviceVariable = "PERMITGATE_CHAIN_SERVICE"

// runAsServiceIfAsked returns only in the parent. A service prints its address, and then
// answers each line of workers with its attempts. It exits when its input ends, as it does
// if the parent dies.
func runAsServiceIfAsked() {
	text, asked := os.LookupEnv(serviceVariable)
	if !asked {
		return
	}
	if err := runAsService(text); err != nil {
		fmt.Fprintln(os.Stderr, "chain:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runAsService(text string) error {
	var s settings
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	v, err := startService(s, listener)
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	for {
		var workers int
		if _, err := fmt.Scanln(&workers); err != nil {
			return nil
		}
		attempts, _ := v.step(workers) // it cannot fail within its own process
		fmt.Println(attempts)
	}
}

// A process is a service, as seen by its parent.
type process struct {
	cmd      *exec.Cmd
	commands io.Writer
	reports  *bufio.Reader
}

// startProcess returns once the service listens.
func startProcess(s settings) (_ hop, address string, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, "", err
	}
	text, err := json.Marshal(s)
	if err != nil {
		return nil, "", err
	}
	p := &process{cmd: exec.Command(self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), serviceVariable+"="+string(text)), os.Stderr
	if p.commands, err = p.cmd.StdinPipe(); err != nil {
		return nil, "", err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, "", err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, "", err
	}
	p.reports = bufio.NewReader(stdout)
	if _, err := fmt.Fscanln(p.reports, &address); err != nil {
		p.close()
		return nil, "", fmt.Errorf("a service did not start: %w", err)
	}
	return p, address, nil
}

func (p *process) step(workers int) (attempts int64, err error) {
	fmt.Fprintln(p.commands, workers)
	if _, err := fmt.Fscanln(p.reports, &attempts); err != nil {
		return 0, fmt.Errorf("a service has stopped: %w", err)
	}
	return attempts, nil
}

func (p *process) close() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
