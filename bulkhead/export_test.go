package bulkhead

// SetMaxWaiters lowers the bound over all keys to one that a model can reach. Call it
// before the bulkhead is used.
func (b *Bulkhead) SetMaxWaiters(waiters int) { b.config.maxWaiters = waiters }
