package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
)

// A process is a replica, as seen by its parent. It leaves if the parent dies.
type process struct {
	cmd      *exec.Cmd
	commands io.WriteCloser
	share    atomic.Int64 // as last reported
}

// startProcess returns once the replica has joined.
func startProcess(s settings) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startProgram(self, s)
}

// startProgram is like startProcess, for any build of this program.
func startProgram(program string, s settings) (*process, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(program)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), replicaVariable+"="+string(text)), os.Stderr
	if p.commands, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	reports := bufio.NewReader(stdout)
	if err := p.readShare(reports); err != nil {
		p.kill()
		return nil, fmt.Errorf("a replica did not join: %w", err)
	}
	go func() {
		for p.readShare(reports) == nil {
			continue
		}
	}()
	return p, nil
}

// readShare sets the share to 0 once the process has ended.
func (p *process) readShare(reports io.Reader) error {
	var share int64
	_, err := fmt.Fscan(reports, &share)
	p.share.Store(share)
	return err
}

// run sets the number of its callers.
func (p *process) run(callers int) { fmt.Fprintln(p.commands, callers) }

// leave asks it to drain and exit.
func (p *process) leave() { _ = p.commands.Close() }

// kill sends SIGKILL, and can be repeated.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
