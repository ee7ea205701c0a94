package wire

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// replicaLease is how long a preferred read replica is used before the leader is asked again. The replica itself
// does not say when it has fallen out of sync.
const replicaLease = 30 * time.Second

// replica is the follower to which a partition's leader has sent this client.
type replica struct {
	address string
	epoch   int32
	until   time.Time
}

// ReadReplica returns the address of the broker to fetch p from: its leader, or the follower that the leader prefers.
func (c *Client) ReadReplica(topics Topics, p Partition) (string, error) {
	c.mu.Lock()
	r, ok := c.replicas[p]
	c.mu.Unlock()
	if ok && r.epoch == topics.Epoch(p) && time.Now().Before(r.until) {
		return r.address, nil
	}
	return topics.Leader(p)
}

// ByReadReplica groups items by the ReadReplica of their partition.
func ByReadReplica[T any](c *Client, topics Topics, items []T, partition func(T) Partition) (map[string][]T, error) {
	return groupBy(items, func(item T) (string, error) { return c.ReadReplica(topics, partition(item)) })
}

// route takes in what a broker's answer says of where to fetch p next. Preferred is a broker's id, or negative.
func (c *Client) route(topics Topics, p Partition, broker string, preferred int32, f *Fetched) {
	leader, _ := topics.Leader(p)
	if preferred < 0 && broker == leader {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch address := c.addresses[preferred]; {
	case f.Err != nil:
		delete(c.replicas, p)
	case preferred < 0:
		f.Moved = !time.Now().Before(c.replicas[p].until)
	case broker != leader || address == "" || address == broker:
		delete(c.replicas, p)
		f.Err = fmt.Errorf("partition %s is to be read from broker %d: %w", p, preferred, kerr.ReplicaNotAvailable)
	default:
		c.replicas[p], f.Moved = replica{address, topics.Epoch(p), time.Now().Add(replicaLease)}, true
	}
}

// ForgetReplicas sends all fetches to the leaders again.
func (c *Client) ForgetReplicas() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.replicas)
}
