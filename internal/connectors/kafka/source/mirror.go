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
	mirrorPause    = 250 * time.Millisecond // between commits
	mirrorRenewal  = time.Minute            // brokers expire the offsets of a group without members
	mirrorPatience = 3 * time.Second
)

// mirror copies committed offsets to a consumer group, in the background, for lag monitors. Nothing reads them back.
// A nil mirror does nothing.
type mirror struct {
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

func newMirror(client *wire.Client, group string, log *slog.Logger) *mirror {
	if group == "" {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := &mirror{
		client: client, group: group, log: log, cancel: cancel,
		changed: make(chan struct{}, 1), committed: wire.Offsets{},
	}
	m.running.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-m.changed:
			case <-time.After(mirrorRenewal):
			case <-ctx.Done():
				return
			}
			m.commit(ctx)
			_ = backoff.Sleep(ctx, mirrorPause)
		}
	})
	return m
}

func (m *mirror) update(change func()) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		change()
	}
}

// assume takes an offset as committed unless the mirror knows better.
func (m *mirror) assume(p wire.Partition, offset int64) {
	if _, known := m.committed[p]; !known {
		m.committed[p] = offset
		notify(m.changed)
	}
}

// begin takes the first Position that is planned from, so that the group also has the partitions that stay quiet.
func (m *mirror) begin(from offsets.Position, selected selection) {
	m.update(func() {
		if m.begun {
			return
		}
		m.begun = true
		for name, offset := range from {
			if p, ok := parsePartition(name); ok && selected.has(p) {
				m.assume(p, offset)
			}
		}
	})
}

// reading takes ranges that are about to be read. A replayed epoch comes before the first Plan, whose Position
// may then be ahead of what is committed.
func (m *mirror) reading(cursors []*cursor) {
	m.update(func() {
		for _, c := range cursors {
			m.assume(c.Partition, c.next)
		}
	})
}

func (m *mirror) advance(ranges []offsets.Range) {
	m.update(func() {
		for _, r := range ranges {
			if p, ok := parsePartition(r.Partition); ok {
				m.committed[p] = r.To
				notify(m.changed)
			}
		}
	})
}

func (m *mirror) forget(names []string) {
	m.update(func() {
		for _, name := range names {
			if p, ok := parsePartition(name); ok {
				delete(m.committed, p)
			}
		}
	})
}

func (m *mirror) commit(ctx context.Context) {
	m.mu.Lock()
	committed := maps.Clone(m.committed)
	m.mu.Unlock()
	if len(committed) == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, 2*mirrorPatience)
	defer cancel()
	err := m.client.Retry(ctx, "commit offsets", mirrorPatience, func() error {
		return m.client.Commit(limited, m.group, committed)
	})
	if ctx.Err() != nil {
		return
	}
	if err != nil && !m.failing {
		m.log.Warn("cannot mirror offsets to 'kafka.group.id', which must be a group without consumers; "+
			"the query is not affected", "group", m.group, "error", err)
	}
	m.failing = err != nil
}

// close makes a last commit.
func (m *mirror) close() {
	if m != nil {
		m.cancel()
		m.running.Wait()
		m.commit(context.Background())
	}
}
