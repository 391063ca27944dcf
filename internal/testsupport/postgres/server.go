//go:build unix

// Package postgres runs a PostgreSQL server to throw away, for demos, tests and
// measurements.
package postgres

import (
	"bufio"
	"bytes"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// ErrNotInstalled says how to get the server's programs.
var ErrNotInstalled = errors.New("no initdb on PATH or through pg_config: " +
	"install PostgreSQL with `apt-get install postgresql` or `brew install postgresql`")

// BinDir finds the folder of the server's programs.
func BinDir() (string, error) {
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		// pg_config also comes with the client library alone.
		dir, _ := exec.Command("pg_config", "--bindir").Output()
		if initdb, err = exec.LookPath(string(bytes.TrimSpace(dir)) + "/initdb"); err != nil {
			return "", ErrNotInstalled
		}
	}
	initdb, err = filepath.EvalSymlinks(initdb)
	return filepath.Dir(initdb), err
}

// A Server is a cluster on loopback, in a temporary folder. A shell owns both, so
// that they go away even if this process panics or is killed.
type Server struct {
	URL string // of its superuser, who has a random password
	Dir string

	stdin  io.WriteCloser
	stdout *bufio.Scanner
	stop   func() error
}

//go:embed server.sh
var script string

// Start starts a server with settings such as "fsync=off", which are shell words.
func Start(settings ...string) (*Server, error) {
	bin, err := BinDir()
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	account, err := unprivileged()
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	settings = append([]string{"listen_addresses=127.0.0.1", "port=" + port, "unix_socket_directories="}, settings...)

	var stderr bytes.Buffer
	shell := exec.Command("/bin/sh", "-c", script)
	shell.Dir, shell.Stderr = "/", &stderr
	shell.Env = append(os.Environ(), "BIN="+bin, "PASSWORD="+password, "OPTIONS=-c "+strings.Join(settings, " -c "))
	// In a group of its own, Ctrl-C does not stop the server under its clients.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: account}

	s := &Server{URL: fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%s/postgres?sslmode=disable", password, port)}
	if s.stdin, err = shell.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := shell.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	s.stdout = bufio.NewScanner(stdout)
	s.stop = sync.OnceValue(func() error {
		if err := errors.Join(s.stdin.Close(), shell.Wait()); err != nil {
			return fmt.Errorf("throwaway PostgreSQL: %w\n%s", err, &stderr)
		}
		return nil
	})
	if err := s.awaitReady(); err != nil {
		return nil, err
	}
	return s, nil
}

// Crash ends the server without a shutdown, and starts it again.
func (s *Server) Crash() error {
	if _, err := fmt.Fprintln(s.stdin); err != nil {
		return err
	}
	return s.awaitReady()
}

// Stop ends the server and removes its folder. It can be repeated.
func (s *Server) Stop() error { return s.stop() }

func (s *Server) awaitReady() error {
	if !s.stdout.Scan() {
		return errors.Join(errors.New("the server did not start"), s.Stop())
	}
	s.Dir = s.stdout.Text()
	return nil
}

func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// unprivileged returns another account for root, as whom PostgreSQL will not run.
func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseInt(nobody.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(nobody.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
