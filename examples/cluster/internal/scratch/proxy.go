package scratch

import (
	"context"
	"net"
	"sync"
	"time"
)

// A Proxy forwards TCP connections from a loopback port, and breaks them on request.
type Proxy struct {
	listener net.Listener

	mu     sync.Mutex
	target string // "" for none
	fault  Fault
	open   context.Context // of the present connections
	hangUp context.CancelFunc
}

// A Fault is what a proxy does wrong. The zero Fault is nothing.
type Fault struct {
	Cut                       bool // close all connections, new ones too
	DropRequests, DropReplies bool // discard the bytes and keep the connection
	Delay                     time.Duration
}

// NewProxy listens on a free port.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target}
	p.open, p.hangUp = context.WithCancel(context.Background())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(conn)
		}
	}()
	return p, nil
}

// Addr returns the address to connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Set replaces the fault. Connections that lost bytes are beyond repair, and are closed.
func (p *Proxy) Set(f Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.Cut || p.fault.DropRequests || p.fault.DropReplies {
		p.closeConnections()
	}
	p.fault = f
}

// Close closes the port and all connections.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.retarget("")
}

func (p *Proxy) retarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	p.closeConnections()
}

func (p *Proxy) currentFault() Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fault
}

func (p *Proxy) closeConnections() {
	p.hangUp()
	p.open, p.hangUp = context.WithCancel(context.Background())
}

func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	target, cut := p.target, p.fault.Cut
	ctx, cancel := context.WithCancel(p.open)
	p.mu.Unlock()
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	if cut || target == "" {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		defer cancel()
		p.pipe(server, client, func(f Fault) bool { return f.DropRequests })
	}()
	p.pipe(client, server, func(f Fault) bool { return f.DropReplies })
}

func (p *Proxy) pipe(to, from net.Conn, drops func(Fault) bool) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if drops(p.currentFault()) {
			continue
		}
		for read := time.Now(); time.Since(read) < p.currentFault().Delay; { // or it would outlast its fault
			time.Sleep(10 * time.Millisecond)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
