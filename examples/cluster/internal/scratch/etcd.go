// Package scratch runs a throwaway etcd inside this process, on loopback, and the
// proxies that break the way to it.
package scratch

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

const anyPort = "127.0.0.1:0"

// Otherwise each node allocates 128 MB of log as it starts.
func init() { wal.SegmentSizeBytes = 1 << 20 }

// An Etcd is a cluster with etcd's default timing, and no fsync.
type Etcd struct {
	Nodes []*Node
	dir   string
}

// A Node is one server. It stands behind proxies, which keep its addresses while it
// is down, and let it listen on whatever ports are free.
type Node struct {
	settings       nodeSettings
	clients, peers *Proxy
	server         *embed.Etcd // nil while it is down
}

// Start returns a cluster that is ready to serve.
func Start(nodes int) (_ *Etcd, err error) {
	e := new(Etcd)
	defer func() {
		if err != nil {
			e.Close()
		}
	}()
	if e.dir, err = tempDir(); err != nil {
		return nil, err
	}
	var cluster []string
	for i := range nodes {
		n, err := newNode(fmt.Sprint("node", i), e.dir)
		if err != nil {
			return nil, err
		}
		e.Nodes = append(e.Nodes, n)
		cluster = append(cluster, n.settings.Name+"=http://"+n.peers.Addr())
	}
	for _, n := range e.Nodes {
		n.settings.Cluster = strings.Join(cluster, ",")
		if err := n.Start(); err != nil {
			return nil, err
		}
	}
	for _, n := range e.Nodes {
		select {
		case <-n.server.Server.ReadyNotify():
		case <-time.After(time.Minute):
			return nil, errors.New("etcd elected no leader in a minute")
		}
	}
	return e, nil
}

// tempDir prefers memory, so that etcd does not wait for a disk that is busy with
// other work.
func tempDir() (string, error) {
	const pattern = "permitgate-etcd-"
	if dir, err := os.MkdirTemp("/dev/shm", pattern); err == nil {
		return dir, nil
	}
	return os.MkdirTemp("", pattern)
}

func newNode(name, dir string) (*Node, error) {
	clients, err := NewProxy("")
	if err != nil {
		return nil, err
	}
	peers, err := NewProxy("")
	if err != nil {
		clients.Close()
		return nil, err
	}
	settings := nodeSettings{Name: name, Dir: filepath.Join(dir, name), Clients: clients.Addr(), Peers: peers.Addr()}
	return &Node{settings: settings, clients: clients, peers: peers}, nil
}

type nodeSettings struct {
	Name, Dir      string
	Clients, Peers string // the addresses of its proxies
	Cluster        string
}

func (s nodeSettings) config() *embed.Config {
	at := func(addr string) []url.URL { return []url.URL{{Scheme: "http", Host: addr}} }
	c := embed.NewConfig()
	c.Name, c.Dir, c.InitialCluster = s.Name, s.Dir, s.Cluster
	c.ListenClientUrls, c.AdvertiseClientUrls = at(anyPort), at(s.Clients)
	c.ListenPeerUrls, c.AdvertisePeerUrls = at(anyPort), at(s.Peers)
	c.UnsafeNoFsync, c.EnableGRPCGateway = true, false
	c.BcryptCost = 4 // the least
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	return c
}

// Start starts a node that is down, with the data that it had.
func (n *Node) Start() error {
	server, err := embed.StartEtcd(n.settings.config())
	if err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	n.server = server
	n.clients.retarget(server.Clients[0].Addr().String())
	n.peers.retarget(server.Peers[0].Addr().String())
	return nil
}

// Stop takes the node down without handing over its leadership.
func (n *Node) Stop() {
	if n.server != nil {
		n.clients.retarget("")
		n.peers.retarget("")
		n.server.Server.HardStop()
		n.server.Close()
		n.server = nil
	}
}

// BackUp restarts the node to copy its data. It returns a function, for one use, that
// restarts the node with that copy.
func (n *Node) BackUp() (restore func() error, err error) {
	dir, backup := n.settings.Dir, n.settings.Dir+".backup"
	n.Stop()
	return func() error {
		n.Stop()
		return errors.Join(os.RemoveAll(dir), os.Rename(backup, dir), n.Start())
	}, errors.Join(os.CopyFS(backup, os.DirFS(dir)), n.Start())
}

// Leads reports whether the node is the leader.
func (n *Node) Leads() bool {
	return n.server != nil && n.server.Server.Leader() == n.server.Server.MemberID()
}

// Endpoints returns the addresses for clients.
func (e *Etcd) Endpoints() (all []string) {
	for _, n := range e.Nodes {
		all = append(all, n.clients.Addr())
	}
	return all
}

// Close stops the nodes and deletes their data.
func (e *Etcd) Close() {
	for _, n := range e.Nodes {
		n.Stop()
		n.clients.Close()
		n.peers.Close()
	}
	_ = os.RemoveAll(e.dir)
}

// Dial returns a client with default settings that logs nothing.
func Dial(endpoints ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
}
