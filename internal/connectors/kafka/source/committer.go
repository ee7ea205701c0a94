package source

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
	"github.com/mbatch-engine/mbatch/offsets"
)

const (
	commitPause    = 250 * time.Millisecond // between commits
	commitRenewal  = time.Minute            // brokers expire the offsets of a group without members
	commitPatience = 3 * time.Second
)

// offsetCommitter copies committed offsets to a consumer group, in the background, for lag monitors. Nothing reads them back.
// A nil committer does nothing.
type offsetCommitter struct {
	client  *wire.Client
	group   string
	log     *slog.Logger
	changed chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
	failing bool

	mu        sync.Mutex
	begun     bool
	committed wire.Offsets
}

func newOffsetCommitter(client *wire.Client, group string, log *slog.Logger) *offsetCommitter {
	if group == "" {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &offsetCommitter{
		client: client, group: group, log: log, cancel: cancel,
		changed: make(chan struct{}, 1), committed: wire.Offsets{},
	}
	c.running.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-c.changed:
			case <-time.After(commitRenewal):
			case <-ctx.Done():
				return
			}
			c.commit(ctx)
			_ = backoff.Sleep(ctx, commitPause)
		}
	})
	return c
}

func (c *offsetCommitter) update(change func()) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		change()
	}
}

// assume takes an offset as committed unless the committer knows better.
func (c *offsetCommitter) assume(p wire.Partition, offset int64) {
	if _, known := c.committed[p]; !known {
		c.committed[p] = offset
		notify(c.changed)
	}
}

// begin takes the first Position that is planned from, so that the group also has the partitions that stay quiet.
func (c *offsetCommitter) begin(from offsets.Position, selected selection) {
	c.update(func() {
		if c.begun {
			return
		}
		c.begun = true
		for name, offset := range from {
			if p, ok := parsePartition(name); ok && selected.has(p) {
				c.assume(p, offset)
			}
		}
	})
}

// reading takes ranges that are about to be read. A replayed epoch comes before the first Plan, whose Position
// may then be ahead of what is committed.
func (c *offsetCommitter) reading(cursors []*cursor) {
	c.update(func() {
		for _, cursor := range cursors {
			c.assume(cursor.Partition, cursor.next)
		}
	})
}

func (c *offsetCommitter) advance(ranges []offsets.Range) {
	c.update(func() {
		for _, r := range ranges {
			if p, ok := parsePartition(r.Partition); ok {
				c.committed[p] = r.To
				notify(c.changed)
			}
		}
	})
}

func (c *offsetCommitter) forget(names []string) {
	c.update(func() {
		for _, name := range names {
			if p, ok := parsePartition(name); ok {
				delete(c.committed, p)
			}
		}
	})
}

func (c *offsetCommitter) commit(ctx context.Context) {
	c.mu.Lock()
	committed := maps.Clone(c.committed)
	c.mu.Unlock()
	if len(committed) == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, 2*commitPatience)
	defer cancel()
	err := c.client.Retry(ctx, "commit offsets", commitPatience, func() error {
		return c.client.Commit(limited, c.group, committed)
	})
	if ctx.Err() != nil {
		return
	}
	if err != nil && !c.failing {
		c.log.Warn("cannot copy offsets to 'kafka.group.id', which must be a group without consumers; "+
			"the query is not affected", "group", c.group, "error", err)
	}
	c.failing = err != nil
}

// close makes a last commit.
func (c *offsetCommitter) close() {
	if c != nil {
		c.cancel()
		c.running.Wait()
		c.commit(context.Background())
	}
}
