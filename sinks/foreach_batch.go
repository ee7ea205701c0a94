package sinks

import (
	"context"
	"errors"
	"iter"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/offsets"
)

// Batch is what one call of a ForeachBatch or ForeachPartition function gets. It is valid until that returns.
type Batch[T any] struct {
	// ID is the batch's number. A micro-batch that comes again has the same ID and ranges.
	// In continuous mode it may hold other rows, so never skip it by its ID.
	ID int64
	// Partition numbers the calls of one batch from 0. Their rows may be shared out differently when it comes again.
	Partition int

	call           *foreachCall[T]
	started, ended bool
	deletes        bool
}

// Rows streams the rows as the query makes them, and can be ranged over once. If the batch is cut short, the last
// pair has an error: return that, and commit nothing.
func (b *Batch[T]) Rows() iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		if b.started {
			yield(none, errors.New("the rows of a batch can be read only once"))
			return
		}
		for b.started = true; ; {
			select {
			case next, more := <-b.call.chunks:
				if b.ended = !more; b.ended || !b.show(next, yield) {
					return
				}
			case <-b.call.ctx.Done():
				yield(none, context.Cause(b.call.ctx))
				return
			}
		}
	}
}

// show yields a chunk's rows, but refuses those that a T cannot hold.
func (b *Batch[T]) show(next chunk, yield func(T, error) bool) bool {
	var refused connector.Refused
	defer func() { b.call.taken <- refused }()
	b.deletes = next.deletes
	reader := b.call.output.rows
	if reader == nil {
		return yield(next.rows.(T), nil)
	}
	rows := vec.FromRecord(next.rows, b.call.output.types)
	columns := gotype.Pick(rows.Columns, reader.Columns)
	var value, none T
	for row := range rows.Len {
		value = none
		if err := reader.Read(columns, row, &value); err != nil {
			refused = append(refused, connector.RefusedRow{Row: row, Reason: fault.Summary(err)})
		} else if !yield(value, nil) {
			return false
		}
	}
	return true
}

// IsDelete reports whether the row at hand is taken back, which happens only in changelog mode.
func (b *Batch[T]) IsDelete() bool { return b.deletes }

// Ranges returns what the whole batch reads, by source. In continuous mode that is nil until the rows have ended.
func (b *Batch[T]) Ranges() map[string][]offsets.Range {
	if !b.call.epoch.Planned && !b.ended {
		return nil
	}
	return b.call.epoch.Ranges()
}
