// Package etcdgate shares one limit among processes, through etcd. Use it when
// replicas guard the same database or service, so that a busy one can borrow from
// an idle one and a rolling deploy does not overshoot.
//
// Each process calls [Join] and gets a [Member], which is a permitgate.Limiter.
// A member holds a leased share of the limit and applies it to a local gate, so no
// admission waits for the network while the share has room. Shares follow demand,
// and one is given up only once its units are free.
//
// A member that loses touch with etcd stops admitting and cancels its running
// work before its lease can expire, and rejoins by itself. The limit cannot hold
// against work that ignores its context, or against a process that is paused for
// longer than a quarter of the TTL while it holds units. It does hold when etcd ends
// leases early, and again within one TTL of a restore from a backup.
package etcdgate
