package operator

import (
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// WindowSpec describes windows of Size that start every Slide, Offset after 1970. All are in microseconds.
// With a Zone they are datetime.LocalWindows, whose lengths vary.
type WindowSpec struct {
	Time                *expr.Expr
	Size, Slide, Offset int64
	Zone                *time.Location
	Type                *types.Type // of a window
}

type timeWindow struct {
	Base
	WindowSpec
	pool      vec.Pool
	rows      []int32 // not yet emitted
	starts    []int64 // of their windows
	lastStart int64   // of a window; neighbours in time share it, which spares a division

	// With a Zone: the ends that go with starts, and the windows of all times in valid.
	ends  []int64
	local []datetime.Bounds
	valid datetime.Bounds
}

// NewWindow returns an operator that repeats each row for every window that holds it, with that as the last column.
func NewWindow(env Env, spec WindowSpec) Output {
	return &timeWindow{Base: NewBase(env), WindowSpec: spec, lastStart: spec.Offset}
}

func (o *timeWindow) Push(b *vec.Batch) error {
	times, err := o.Time.Eval(o.Begin(b))
	if err != nil {
		return err
	}
	hasNulls := times.HasNulls()
	if o.Size == o.Slide && o.Zone == nil && !hasNulls {
		return o.tumble(b, vec.Values[int64](times))
	}
	for row, at := range vec.Values[int64](times) {
		if hasNulls && times.IsNull(row) {
			continue
		}
		if o.Zone != nil {
			o.addLocal(int32(row), at)
		} else {
			for start := o.startBy(at); at-start < o.Size; start -= o.Slide {
				o.rows, o.starts = append(o.rows, int32(row)), append(o.starts, start)
			}
		}
		if len(o.rows) >= max(vec.ChunkRows, b.Len) {
			if err := o.flush(b); err != nil {
				return err
			}
		}
	}
	return o.flush(b)
}

// startBy returns the last start of a window at or before a time.
func (o *timeWindow) startBy(at int64) int64 {
	if uint64(at-o.lastStart) >= uint64(o.Slide) {
		o.lastStart = at - ((at-o.Offset)%o.Slide+o.Slide)%o.Slide
	}
	return o.lastStart
}

// tumble is Push for rows that have one window each.
func (o *timeWindow) tumble(b *vec.Batch, times []int64) error {
	windows, starts, ends := o.newWindows(len(times))
	for row, at := range times {
		start := o.startBy(at)
		starts[row], ends[row] = start, start+o.Size
	}
	return o.Send(append(slices.Clip(b.Columns), windows), b.Len, b.Deletes)
}

func (o *timeWindow) newWindows(n int) (windows *vec.Vector, starts, ends []int64) {
	o.pool.Reset()
	windows = o.pool.New(o.Type)
	windows.Len = n
	return windows, vec.Extend[int64](windows.Children[0], n), vec.Extend[int64](windows.Children[1], n)
}

func (o *timeWindow) addLocal(row int32, at int64) {
	if at < o.valid.Start || at >= o.valid.End {
		o.local, o.valid = datetime.LocalWindows{Zone: o.Zone, Size: o.Size, Slide: o.Slide, Offset: o.Offset}.Holding(o.local[:0], at)
	}
	for _, window := range o.local {
		o.rows, o.starts, o.ends = append(o.rows, row), append(o.starts, window.Start), append(o.ends, window.End)
	}
}

func (o *timeWindow) flush(b *vec.Batch) error {
	n, columns := len(o.rows), slices.Clip(b.Columns)
	windows, starts, ends := o.newWindows(n)
	if o.Size != o.Slide || n != b.Len {
		columns = Gather(&o.pool, columns, o.rows)
	}
	for i, start := range o.starts {
		starts[i], ends[i] = start, start+o.Size
	}
	copy(ends, o.ends)
	o.rows, o.starts, o.ends = o.rows[:0], o.starts[:0], o.ends[:0]
	return o.Send(append(columns, windows), n, b.Deletes)
}
