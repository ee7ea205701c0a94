package operator

import (
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type selection struct {
	Base
	condition   *expr.Expr
	projections [][]*expr.Expr
}

// NewSelect returns an operator that keeps the rows for which condition is true, or all if it is nil, and emits
// them once for each projection. As one step, it copies only the columns that the projections read.
func NewSelect(env Env, condition *expr.Expr, projections ...[]*expr.Expr) Output {
	return &selection{NewBase(env), condition, projections}
}

func (o *selection) Push(b *vec.Batch) error {
	in := o.Begin(b)
	if o.condition != nil {
		var err error
		if in, _, err = Where(in, o.condition); err != nil || in.Len == 0 {
			return err
		}
	}
	for _, projection := range o.projections {
		columns, err := EvalAll(projection, in)
		if err == nil {
			err = o.Send(columns, in.Len, b.Deletes)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
