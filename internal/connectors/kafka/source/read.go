package source

import (
	"context"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/offsets"
)

// A reader's memory goes to fetch buffers, but for a quarter that holds surplus.
const (
	smallestFetch = 64 << 10
	largestFetch  = 4 << 20
	// fetchesPerBroker is how many responses may be on their way, waiting or being decoded.
	fetchesPerBroker = 4
)

// pass is one call of Read. Fetchers queue splits in order, and one goroutine yields them,
// so the next fetch goes out while the workers are busy.
type pass struct {
	*reader
	fetchBytes   int
	surplusBytes int // for each partition
	// buffers has a value for each response in use. It belongs to the pass, so splits that an abandoned epoch
	// never decodes cannot starve a later one.
	buffers chan struct{}
	queue   chan []*split
}

func (r *reader) Read(ctx context.Context, ranges []offsets.Range, yield func(connector.Split) error) error {
	cursors, err := newCursors(ranges)
	if err != nil || len(cursors) == 0 {
		return err
	}
	r.committer.reading(cursors)
	r.names.expect(offsets.Step{Ranges: ranges}.Len())
	for _, s := range r.tail.serve(cursors) {
		if err := yield(s); err != nil {
			return err
		}
	}
	if cursors = slices.DeleteFunc(cursors, (*cursor).done); len(cursors) == 0 {
		return nil
	}
	p := r.newPass()
	defer r.endPass()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(p.queue)
		return r.retry(ctx, "fetch from Kafka", func() error { return p.fetchAll(ctx, cursors) })
	})
	group.Go(func() error {
		for splits := range p.queue {
			for _, s := range splits {
				if err := yield(s); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}

func newCursors(ranges []offsets.Range) ([]*cursor, error) {
	notes := offsets.Position{}
	var cursors []*cursor
	for _, r := range ranges {
		p, ok := parsePartition(r.Partition)
		switch {
		case offsets.IsNote(r.Partition):
			notes[r.Partition] = r.To
		case !ok:
			return nil, fmt.Errorf("'%s' is not a Kafka partition", r.Partition)
		case r.From < r.To:
			cursors = append(cursors, &cursor{Partition: p, name: r.Partition, next: r.From, end: r.To})
		}
	}
	for _, c := range cursors {
		c.noted, c.epoch = notes[identityNote(c.Topic)], notedEpoch(notes, c.name, c.end)
	}
	return cursors, nil
}

func (r *reader) newPass() *pass {
	// Buffers come in powers of two.
	fetchBytes := int64(1) << (bits.Len64(uint64(min(max(r.memory/8, smallestFetch), largestFetch))) - 1)
	leaders := map[string]bool{}
	for _, p := range r.partitions {
		leaders[r.topics[p.Topic].Leaders[p.Index]] = true
	}
	buffers := max(2, min(int(r.memory*3/4/fetchBytes), fetchesPerBroker*len(leaders)+len(r.workers)/2))
	// A full pool leaves two buffers, of the least size if need be, and no surplus.
	for buffers > 2 && !r.fetching.TryHold(int64(buffers)*fetchBytes) {
		buffers--
	}
	for fetchBytes > smallestFetch && !r.fetching.TryHold(int64(buffers)*fetchBytes) {
		fetchBytes /= 2
	}
	r.fetching.Resize(int64(buffers) * fetchBytes)
	surplus := r.memory / 4
	if !r.surplus.TryHold(min(surplus, int64(len(r.partitions))*readAhead)) {
		surplus = 0
	}
	return &pass{
		reader: r, fetchBytes: int(fetchBytes), surplusBytes: int(surplus) / max(1, len(r.partitions)),
		buffers: make(chan struct{}, buffers), queue: make(chan []*split, buffers),
	}
}

// endPass gives back all but what the feeds keep for the next.
func (r *reader) endPass() {
	kept := 0
	for _, f := range r.feeds {
		for _, batch := range f.surplus {
			kept += len(batch)
		}
	}
	r.fetching.Resize(0)
	r.surplus.Resize(int64(kept))
}

// fetchAll takes the cursors as far as it can, with one fetcher for each broker. It can be called again.
func (p *pass) fetchAll(ctx context.Context, cursors []*cursor) error {
	cursors = slices.DeleteFunc(slices.Clone(cursors), (*cursor).done)
	if err := p.dropVanished(ctx, cursors); err != nil {
		return err
	}
	if err := p.dropCut(ctx, cursors); err != nil {
		return err
	}
	var held [][]*split
	usual := p.usualSizes() // a partition that is asked for less than a batch gets nothing, unless it is first in its fetch
	for _, c := range cursors {
		if c.done() {
			continue
		}
		if c.feed = p.feeds[c.Partition]; c.feed == nil {
			c.feed = &feed{topicID: p.topics[c.Topic].ID, epoch: p.topics.Epoch(c.Partition), sizes: usual}
			p.feeds[c.Partition] = c.feed
		}
		held = append(held, c.takeSurplus(p.reader))
	}
	if err := p.send(ctx, interleave(held)); err != nil {
		return err
	}
	for {
		cursors = slices.DeleteFunc(cursors, (*cursor).done)
		groups, err := wire.ByReadReplica(p.client, p.topics, cursors, func(c *cursor) wire.Partition { return c.Partition })
		if err != nil || len(groups) == 0 {
			return err
		}
		var fetchers errgroup.Group
		for broker, cursors := range groups {
			fetchers.Go(func() error { return p.fetchFrom(ctx, broker, cursors) })
		}
		if err := fetchers.Wait(); err != nil {
			p.client.ForgetReplicas()
			return err
		}
	}
}

// dropVanished ends the ranges of topics that were deleted since they were planned.
func (p *pass) dropVanished(ctx context.Context, cursors []*cursor) error {
	// A logged step may name a topic that the options have since dropped.
	for _, c := range cursors {
		if !p.selection.hasTopic(c.Topic) {
			return fault.Script("STREAM_SOURCE_CHANGED", "the checkpoint has an unfinished batch that reads the topic '%s'", c.Topic).
				WithHint("Run the query once more with that topic, and remove it after a clean stop.")
		}
	}
	err := p.confirm(ctx, func() bool {
		return !slices.ContainsFunc(cursors, func(c *cursor) bool {
			_, gone := vanished(p.topics, c.Partition, c.noted)
			return gone
		})
	})
	if err != nil {
		return err
	}
	for _, c := range cursors {
		if what, gone := vanished(p.topics, c.Partition, c.noted); gone {
			if err := p.lose(what); err != nil {
				return err
			}
			c.next = c.end
		}
	}
	return nil
}

func (p *pass) send(ctx context.Context, splits []*split) error {
	select {
	case p.queue <- splits:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// interleave takes splits from the partitions in turn, so that neighbours can be decoded side by side.
func interleave(partitions [][]*split) []*split {
	var result []*split
	for round := 0; len(partitions) > 0; round++ {
		partitions = slices.DeleteFunc(partitions, func(splits []*split) bool { return len(splits) <= round })
		for _, splits := range partitions {
			result = append(result, splits[round])
		}
	}
	return result
}
