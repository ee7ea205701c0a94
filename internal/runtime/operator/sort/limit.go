package sort

import (
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// LimitSpec describes a limit: Offset rows are skipped, and then Count are kept, or all if Count is negative.
type LimitSpec struct {
	Offset, Count int64
	// EachEpoch says that every epoch brings the whole result, so that the counting starts again.
	EachEpoch bool
	// Reached, if set, is called when no more rows are wanted.
	Reached func()
}

type limit struct {
	operator.Untimed
	LimitSpec
	table *state.Table
	seen  state.Cells[int64] // under the empty key
}

// NewLimit returns an operator that keeps a stretch of its input.
func NewLimit(env operator.Env, spec LimitSpec) operator.Keyed {
	o := &limit{Untimed: operator.NewUntimed(env), LimitSpec: spec}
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

func (*limit) IsPrompt() bool { return true }
