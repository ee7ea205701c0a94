package source

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/records"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
)

// feed is what one Read of a partition leaves for the next.
type feed struct {
	topicID [16]byte
	epoch   int32 // of the leader whose log the surplus is from
	// surplus is a copy of the batches that were fetched past a range. It has every record from from up to to.
	surplus  []records.Batch
	from, to int64
	sizes
}

// sizes is what recent batches were like, to size the next fetch.
type sizes struct {
	bytesPerOffset float64
	largestBatch   int
}

// cursor is how far a Read has got in one range.
type cursor struct {
	wire.Partition
	*feed
	name      string
	noted     int64 // the topic's identity when the range was planned, or 0
	epoch     int32 // the leader's then
	next, end int64
	silences  int // fetches in a row that gave nothing, though the broker should have had something
}

func (c *cursor) done() bool { return c.next >= c.end }

// want sizes the next fetch to what is left of the range, within bounds, but never too small for one batch.
func (c *cursor) want(least, most int) wire.Want {
	size := float64(most)
	if c.bytesPerOffset > 0 {
		size = min(size, 1.1*c.bytesPerOffset*float64(c.end-c.next)+float64(c.largestBatch))
	}
	return wire.Want{Partition: c.Partition, Offset: c.next, MaxBytes: max(int(size), least, c.largestBatch)}
}

// take moves c through batches that hold every record from c.next up to to. It returns splits of those
// that are in the range, and the batches that reach past it.
func (c *cursor) take(r *reader, batches []records.Batch, to int64) (splits []*split, beyond []records.Batch) {
	for len(batches) > 0 && batches[0].Next() <= c.next {
		batches = batches[1:]
	}
	first, rows, size := 0, 0, 0
	for i, batch := range batches {
		if batch.Base() >= c.end {
			break
		}
		rows, size = rows+batch.Count(), size+len(batch)
		if rows >= splitRows || size >= splitBytes || i+1 == len(batches) || batches[i+1].Base() >= c.end {
			splits = append(splits, &split{
				workers: r.workers, partition: c.Partition, name: c.name, from: c.next, to: c.end, batches: batches[first : i+1],
			})
			first, rows, size = i+1, 0, 0
		}
	}
	c.next = min(to, c.end)
	if past := slices.IndexFunc(batches, func(b records.Batch) bool { return b.Next() > c.end }); past >= 0 {
		beyond = batches[past:]
	}
	return splits, beyond
}

// takeSurplus serves c from what the last Read left, if that continues its range.
func (c *cursor) takeSurplus(r *reader) []*split {
	if c.next < c.from || c.next >= c.to {
		c.surplus, c.from, c.to = nil, 0, 0
		return nil
	}
	splits, beyond := c.take(r, c.surplus, c.to)
	c.surplus, c.from = beyond, c.next
	if len(beyond) == 0 {
		c.surplus = nil
	}
	return splits
}

// keep copies up to limit bytes of the batches past a finished range, which hold every record up to to.
func (c *cursor) keep(beyond []records.Batch, to int64, limit int) {
	c.surplus, c.from, c.to = nil, c.next, to
	for _, batch := range beyond {
		if limit -= len(batch); limit < 0 {
			c.to = batch.Base()
			return
		}
		c.surplus = append(c.surplus, slices.Clone(batch))
	}
}

// measure notes the sizes of fetched batches.
func (f *feed) measure(batches []records.Batch, bytes int) {
	if len(batches) == 0 {
		return
	}
	f.largestBatch -= f.largestBatch / 4
	for _, batch := range batches {
		f.largestBatch = max(f.largestBatch, len(batch))
	}
	f.bytesPerOffset = float64(bytes) / float64(max(1, batches[len(batches)-1].Next()-batches[0].Base()))
}
