package operator

import (
	"errors"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type selection struct {
	Base
	condition   *expr.Expr
	projections [][]*expr.Expr
	results     [][]*vec.Vector // by projection
}

// NewSelect returns an operator that keeps the rows for which condition is true, or all if it is nil, and emits
// them once for each projection. As one step, it copies only the columns that the projections read,
// and computes what they have in common once.
func NewSelect(env Env, condition *expr.Expr, projections ...[]*expr.Expr) Output {
	all := slices.Concat(projections...)
	if condition != nil {
		all = append(all, condition)
	}
	all = expr.ShareCommon(all)
	o := &selection{Base: NewBase(env), results: make([][]*vec.Vector, len(projections))}
	for _, projection := range projections {
		o.projections, all = append(o.projections, all[:len(projection)]), all[len(projection):]
	}
	if condition != nil {
		o.condition = all[0]
	}
	return o
}

// wideChunkShare is the part of Clock.MaxBytes past which a selection takes fewer rows at a time.
const wideChunkShare = 4

func (o *selection) Push(b *vec.Batch) error {
	rows, err := o.evaluate(b)
	if b.Len > 1 && !o.Isolated && errors.Is(err, expr.ErrTooLarge) {
		return o.pushHalves(b)
	}
	for i := 0; i < len(o.results) && err == nil; i++ {
		err = o.Send(o.results[i], rows, b.Deletes)
	}
	return err
}

// evaluate sets the results for the rows that are kept, and returns their number.
func (o *selection) evaluate(b *vec.Batch) (_ int, err error) {
	if b.Len > 1 {
		defer func(whole int) { o.Clock.MaxBytes = whole }(o.Clock.MaxBytes)
		o.Clock.MaxBytes /= wideChunkShare
	}
	in := o.Begin(b)
	if o.condition != nil {
		if in, _, err = Where(in, o.condition); err != nil || in.Len == 0 {
			return 0, err
		}
	}
	for i, projection := range o.projections {
		if o.results[i], err = EvalAll(projection, in); err != nil {
			return 0, err
		}
	}
	return in.Len, nil
}

func (o *selection) pushHalves(b *vec.Batch) error {
	half := b.Len / 2
	if err := o.Push(b.Slice(0, half)); err != nil {
		return err
	}
	o.Clock.FirstRow += int64(half)
	defer func() { o.Clock.FirstRow -= int64(half) }()
	return o.Push(b.Slice(half, b.Len))
}

// Where returns the rows for which condition is true, and their places in in.
func Where(in *expr.Rows, condition *expr.Expr) (*expr.Rows, []int32, error) {
	verdicts, err := condition.Eval(in)
	if err != nil {
		return nil, nil, err
	}
	rows := in.TrueRows(verdicts)
	if len(rows) < in.Len {
		in = in.Select(rows)
	}
	return in, rows, nil
}

type generate struct {
	Base
	rows  *expr.Expr
	keep  []int
	outer bool

	pool              vec.Pool
	parents, elements []int32 // of the rows not yet emitted; an element of -1 is an outer row's NULLs
}

// NewGenerate returns an operator that emits, for each element of the array of structs that rows gives,
// the input columns at the places keep and then the element's fields.
func NewGenerate(env Env, rows *expr.Expr, keep []int, outer bool) Output {
	return &generate{Base: NewBase(env), rows: rows, keep: keep, outer: outer}
}

func (o *generate) Push(b *vec.Batch) error {
	arrays, err := o.rows.Eval(o.Begin(b))
	if err != nil {
		return err
	}
	for row := range b.Len {
		from, to := arrays.Bounds(row)
		if arrays.IsNull(row) || from == to {
			if !o.outer {
				continue
			}
			from, to = -1, 0
		}
		for element := from; element < to; element++ {
			o.parents, o.elements = append(o.parents, int32(row)), append(o.elements, int32(element))
			if len(o.parents) == vec.ChunkRows {
				if err := o.flush(b, arrays.Children[0]); err != nil {
					return err
				}
			}
		}
	}
	return o.flush(b, arrays.Children[0])
}

func (o *generate) flush(b *vec.Batch, structs *vec.Vector) error {
	o.pool.Reset()
	kept := make([]*vec.Vector, len(o.keep))
	for i, place := range o.keep {
		kept[i] = b.Columns[place]
	}
	columns, generated := Gather(&o.pool, kept, o.parents), o.pool.New(structs.Type)
	generated.AppendRowsOrNull(structs, o.elements)
	for field := range generated.Children {
		columns = append(columns, generated.Field(field))
	}
	o.parents, o.elements = o.parents[:0], o.elements[:0]
	return o.Send(columns, generated.Len, b.Deletes)
}

type funnel struct{ Untimed }

// NewFunnel returns an operator that only passes rows on, which brings them to one task in their source order.
func NewFunnel(env Env) Keyed { return &funnel{Untimed{NewBase(env)}} }

func (o *funnel) Process(b *vec.Batch, _ *state.Keys) error { return o.Out.Push(b) }
