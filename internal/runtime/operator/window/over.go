// Package window computes window functions and top-N over partitions of rows.
package window

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// OverSpec describes functions over partitions of rows. The output is the Columns and then the Calls.
type OverSpec struct {
	Keys    []*types.Type // of the partitions
	Columns []*types.Type
	Order   []operator.SortKey
	Calls   []OverCall
	// Streaming says that the first sort key is the event time, and that no frame reaches past a row's ties.
	// A row is then emitted when the watermark reaches it. Otherwise every epoch brings whole partitions.
	Streaming bool
	Layout    state.Layout
}

type over struct {
	operator.Timed
	OverSpec
	overCalls
	partitions *state.Table
	progress   state.Cells[overProgress]
	held       state.Blobs // each partition's rows: those that frames may still reach, and then those that wait
	lastDue    int64

	decoded, sorted, result *vec.Batch
	encoded                 []byte
}

type overProgress struct {
	passed
	reachable int64 // how many of the held rows have been emitted
}

// NewOver returns an operator that computes functions over partitions.
func NewOver(env operator.Env, spec OverSpec) operator.Keyed {
	o := &over{Timed: operator.NewTimed(env, operator.NoEventTime), OverSpec: spec, lastDue: math.MinInt64, overCalls: newOverCalls(spec.Calls)}
	if spec.Layout.Transient = !spec.Streaming; spec.Streaming {
		o.TimeColumn = spec.Order[0].Column
	}
	columns, output := []state.Column{&o.progress, &o.held}, slices.Clone(spec.Columns)
	spec.Layout.Columns = []string{"progress", "rows"}
	for i, call := range spec.Calls {
		if output = append(output, call.Type); call.Aggregate != nil {
			columns, spec.Layout.Columns = append(columns, o.accumulators[i]), append(spec.Layout.Columns, call.Aggregate.Name)
		}
	}
	o.partitions = state.NewTable(spec.Layout, state.KeyWidth(spec.Keys), columns...)
	o.decoded, o.sorted, o.result = vec.NewBatch(spec.Columns), vec.NewBatch(spec.Columns), vec.NewBatch(output)
	return o
}

func (o *over) Tables() []*state.Table { return []*state.Table{o.partitions} }

func (o *over) Process(b *vec.Batch, keys *state.Keys) error {
	b, keys, err := o.DropLate(b, keys)
	if err != nil {
		return err
	}
	ids, _ := o.partitions.Intern(keys)
	for row, id := range ids {
		o.partitions.Touch(id)
		if o.Streaming {
			// A row with no time has no place in the order; the plan has filtered those out.
			at := vec.Values[int64](b.Columns[o.TimeColumn])[row]
			o.partitions.SetExpiry(id, min(o.partitions.Expiry(id), at))
			o.lastDue = max(o.lastDue, at)
		}
		o.encoded = append(b.Encode(o.encoded[:0], row), 0) // the byte keeps a row of no columns countable
		o.held.Append(id, o.encoded)
	}
	return nil
}

// load puts a partition's rows in o.sorted.
func (o *over) load(id uint32) partition {
	o.decoded.Reset()
	for rest := o.held.Get(id); len(rest) > 0; {
		rest = o.decoded.AppendEncoded(rest)[1:]
	}
	o.sorted.Reset()
	o.sorted.AppendRows(o.decoded, operator.SortedRows(o.decoded, o.Order))
	progress := &o.progress.At[id]
	return partition{rows: o.sorted, order: o.Order, first: int(progress.reachable), to: o.sorted.Len, before: &progress.passed, group: id}
}

func (o *over) emitPartition(p partition) error {
	for i, column := range p.rows.Columns {
		o.result.Columns[i].AppendRange(column, p.first, p.to)
	}
	o.result.Len += p.to - p.first
	if err := o.appendCalls(o.result.Columns[len(o.Columns):], p); err != nil || o.result.Len < vec.ChunkRows {
		return err
	}
	return o.flushResult()
}

func (o *over) flushResult() error {
	defer o.result.Reset()
	for from := 0; from < o.result.Len; from += vec.ChunkRows {
		if err := o.Out.Push(o.result.Slice(from, min(from+vec.ChunkRows, o.result.Len))); err != nil {
			return err
		}
	}
	return nil
}

func (o *over) Advance(watermark int64) (int64, error) {
	if o.Watermark = watermark; o.Clock.Now == 0 && o.Streaming && o.hasRange() {
		if err := o.partitions.VisitAll(o.review); err != nil {
			return 0, err
		}
	}
	return watermark, o.partitions.VisitDue(watermark, func(ids []uint32) error {
		for _, id := range ids {
			p := o.load(id)
			times := vec.Values[int64](p.rows.Columns[o.TimeColumn])
			p.to, _ = slices.BinarySearch(times, watermark+1)
			if err := o.emitPartition(p); err != nil {
				return err
			}
			o.retain(p)
		}
		return o.flushResult()
	})
}

func (o *over) Flush() error {
	if o.Streaming {
		return nil
	}
	return o.partitions.VisitTouched(func(ids []uint32) error {
		for _, id := range ids {
			if err := o.emitPartition(o.load(id)); err != nil {
				return err
			}
			o.partitions.Delete(id)
		}
		return o.flushResult()
	})
}

func (o *over) IsPrompt() bool { return o.Streaming }
