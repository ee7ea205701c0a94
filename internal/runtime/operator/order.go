package operator

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// untimed is the base of a Keyed operator that runs as one task and ignores the watermark.
type untimed struct{ base }

func (untimed) Advance(watermark int64) (int64, error) { return watermark, nil }
func (untimed) Flush() error                           { return nil }
func (untimed) Tables() []*state.Table                 { return nil }

type funnel struct{ untimed }

// NewFunnel returns an operator that only passes rows on, which brings them to one task in their source order.
func NewFunnel(env Env) Keyed { return &funnel{untimed{newBase(env)}} }

func (o *funnel) Process(b *vec.Batch, _ *state.Keys) error { return o.Out.Push(b) }

// SortKey is one column of an ordering, by its place.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

type sorter struct {
	untimed
	keys  []SortKey
	keep  int64
	types []*types.Type
	rows  *vec.Batch
}

// NewSort returns an operator that emits each epoch's rows in order, ties as they came.
// If keep is not negative, only that many are wanted, and it holds little more.
func NewSort(env Env, columns []*types.Type, keys []SortKey, keep int64) Keyed {
	return &sorter{untimed{newBase(env)}, keys, keep, columns, vec.NewBatch(columns)}
}

func (o *sorter) Process(b *vec.Batch, _ *state.Keys) error {
	o.rows.AppendRange(b, 0, b.Len)
	if o.keep >= 0 && int64(o.rows.Len-vec.ChunkRows)/2 > o.keep {
		best := vec.NewBatch(o.types)
		best.AppendRows(o.rows, sortedRows(o.rows, o.keys)[:o.keep])
		o.rows = best
	}
	return nil
}

// compare orders row i of a against row j of b.
func (key SortKey) compare(a *vec.Vector, i int, b *vec.Vector, j int) int {
	ascending := !key.Descending
	if a.IsNull(i) || b.IsNull(j) {
		ascending = key.NullsFirst
	}
	if ascending {
		return vec.Compare(a, i, b, j)
	}
	return vec.Compare(b, j, a, i)
}

func compareRows(b *vec.Batch, keys []SortKey, i, j int) int {
	for _, key := range keys {
		if order := key.compare(b.Columns[key.Column], i, b.Columns[key.Column], j); order != 0 {
			return order
		}
	}
	return 0
}

// sortedRows returns the rows of b in order, ties as they came.
func sortedRows(b *vec.Batch, keys []SortKey) []int32 {
	rows := make([]int32, b.Len)
	for i := range rows {
		rows[i] = int32(i)
	}
	slices.SortFunc(rows, func(i, j int32) int { return cmp.Or(compareRows(b, keys, int(i), int(j)), int(i-j)) })
	return rows
}

func (o *sorter) Flush() error {
	for rows := range slices.Chunk(sortedRows(o.rows, o.keys), vec.ChunkRows) {
		o.context.Reset()
		if err := o.emit(gather(&o.context.Pool, o.rows.Columns, rows), len(rows), false); err != nil {
			return err
		}
	}
	o.rows.Reset()
	return nil
}

// LimitSpec describes a limit: Offset rows are skipped, and then Count are kept, or all if Count is negative.
type LimitSpec struct {
	Offset, Count int64
	// EachEpoch says that every epoch brings the whole result, so that the counting starts again.
	EachEpoch bool
	// Reached, if set, is called when no more rows are wanted.
	Reached func()
}

type limit struct {
	untimed
	LimitSpec
	table *state.Table
	seen  state.Cells[int64] // under the empty key
}

// NewLimit returns an operator that keeps a stretch of its input.
func NewLimit(env Env, spec LimitSpec) Keyed {
	o := &limit{untimed: untimed{newBase(env)}, LimitSpec: spec}
	o.table = state.NewTable(state.Layout{Name: "limit", Columns: []string{"rows seen"}}, 0, &o.seen)
	return o
}

func (o *limit) Tables() []*state.Table {
	if o.EachEpoch {
		return nil
	}
	return []*state.Table{o.table}
}

func (o *limit) Process(b *vec.Batch, _ *state.Keys) error {
	var key state.Keys
	key.Encode(nil, 1)
	ids, _ := o.table.Intern(&key)
	o.table.Touch(ids[0])
	skip, n := o.Offset-o.seen.At[ids[0]], int64(b.Len)
	o.seen.At[ids[0]] += n
	from, to := min(max(skip, 0), n), n
	if o.Count >= 0 && o.Count-n <= -skip {
		if to = max(skip+o.Count, from); o.Reached != nil {
			o.Reached()
		}
	}
	if from == to {
		return nil
	}
	return o.Out.Push(b.Slice(int(from), int(to)))
}

func (o *limit) Flush() error {
	if o.EachEpoch {
		clear(o.seen.At)
	}
	return nil
}
