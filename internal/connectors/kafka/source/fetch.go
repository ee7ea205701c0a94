package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/records"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
)

const (
	// A fetch asks for at least so much of a partition, if its surplus has room, to serve several small ranges.
	readAhead = 256 << 10
	// Asking few partitions for much makes larger splits than asking all for a little.
	partitionBytes = 512 << 10
)

// fetchFrom reads the ranges of one broker's partitions to their ends, or until they move to another broker.
func (p *pass) fetchFrom(ctx context.Context, broker string, cursors []*cursor) error {
	for len(cursors) > 0 {
		select {
		case p.buffers <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		var err error
		if cursors, err = p.fetchOnce(ctx, broker, cursors); err != nil {
			return err
		}
	}
	return nil
}

// fetchOnce returns the unfinished cursors, with those that got nothing first, since the broker serves them in order.
func (p *pass) fetchOnce(ctx context.Context, broker string, cursors []*cursor) ([]*cursor, error) {
	// The rest of a buffer is for the response's own fields.
	maxBytes := max(p.fetchBytes*15/16-64*len(cursors), p.fetchBytes/2)
	wants := make([]wire.Want, len(cursors))
	for i, c := range cursors {
		least, most := min(readAhead, p.surplusBytes), max(partitionBytes, maxBytes/len(cursors))
		if c.bytesPerOffset == 0 {
			most = least
		}
		wants[i] = c.want(max(least, 1<<10), most)
	}
	answers, buffer, err := p.client.Fetch(ctx, broker, p.topics, p.isolation, wants, maxBytes)
	if err != nil {
		<-p.buffers
		return nil, err
	}
	var starved, served []*cursor
	var found [][]*split
	var failure error
	for i, c := range cursors {
		splits, err := p.accept(ctx, c, answers[i], i == 0)
		found, failure = append(found, splits), cmp.Or(failure, err)
		if answers[i].Moved {
			continue
		}
		if c.next == wants[i].Offset {
			starved = append(starved, c)
		} else if !c.done() {
			served = append(served, c)
		}
	}
	splits := interleave(found)
	share(splits, func() {
		buffer.Release()
		<-p.buffers
	})
	return slices.Concat(starved, served), cmp.Or(p.send(ctx, splits), failure)
}

// accept moves c through its part of a response. Only the first partition of a fetch is sure to get what it has.
func (p *pass) accept(ctx context.Context, c *cursor, answer wire.Fetched, first bool) ([]*split, error) {
	if errors.Is(answer.Err, kerr.OffsetOutOfRange) {
		return nil, p.checkRange(ctx, c, answer.Err)
	}
	if answer.Err != nil {
		return nil, answer.Err
	}
	batches, to, err := records.Select(answer.Batches, c.next, answer.Aborted)
	if err != nil && to < c.end {
		return nil, unreadable(c.name, to, err)
	}
	if to == c.next {
		if first && answer.Answered && !answer.Moved {
			return nil, p.checkSilence(ctx, c, answer)
		}
		return nil, nil
	}
	c.silences = 0
	c.measure(batches, len(answer.Batches))
	splits, beyond := c.take(p.reader, batches, to)
	if c.done() {
		c.keep(beyond, to, p.surplusBytes)
	}
	return splits, nil
}

// checkRange finds out whether the partition has lost the offsets at c. If not, it returns otherwise.
func (p *pass) checkRange(ctx context.Context, c *cursor, otherwise error) error {
	earliest, err := p.offsetOf(ctx, c, wire.Earliest)
	if err != nil {
		return err
	}
	if earliest > c.next {
		return p.skip(c, earliest, expired(c.Partition, c.next, min(earliest, c.end)))
	}
	end, err := p.offsetOf(ctx, c, wire.Latest)
	if err != nil {
		return err
	}
	if end <= c.next {
		return p.skip(c, c.end, truncated(c.Partition, c.end, end))
	}
	return otherwise
}

func (p *pass) skip(c *cursor, to int64, what loss) error {
	err := p.lose(what)
	if err == nil {
		c.next = to
	}
	return err
}

func (p *pass) offsetOf(ctx context.Context, c *cursor, time int64) (int64, error) {
	found, err := p.client.ListOffsets(ctx, p.topics, wire.ReadUncommitted, wire.Offsets{c.Partition: time})
	return found[c.Partition], err
}
