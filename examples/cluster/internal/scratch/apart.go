package scratch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"

	"go.etcd.io/etcd/server/v3/embed"
)

// nodeVariable holds the settings of a node, and makes this program one.
const nodeVariable = "PERMITGATE_ETCD_NODE"

// RunNodeIfAsked returns only in a process that [Node.MoveOut] did not start. The node
// prints its addresses, and runs until its standard input ends.
func RunNodeIfAsked() {
	text, asked := os.LookupEnv(nodeVariable)
	if !asked {
		return
	}
	var s nodeSettings
	var server *embed.Etcd
	err := json.Unmarshal([]byte(text), &s)
	if err == nil {
		server, err = embed.StartEtcd(s.config())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "etcd node:", err)
		os.Exit(1)
	}
	fmt.Println(server.Clients[0].Addr(), server.Peers[0].Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// MoveOut restarts the node in a process of its own, which a signal can pause. The process
// is killed when ctx ends, and the caller must then wait for it.
func (n *Node) MoveOut(ctx context.Context) (*exec.Cmd, error) {
	n.Stop()
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(n.settings)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), nodeVariable+"="+string(text)), os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var clients, peers string
	if _, err := fmt.Fscan(stdout, &clients, &peers); err != nil {
		return nil, fmt.Errorf("the node did not start: %w (%v)", err, cmd.Wait())
	}
	n.clients.retarget(clients)
	n.peers.retarget(peers)
	return cmd, nil
}
