package expr

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// piece holds an expression's values for some of the rows.
type piece struct {
	values *vec.Vector // nil if all are NULL
	rows   []int32     // ascending
	whole  bool        // values has a slot for every row of the input, not just for rows
}

// slot returns where the value of rows[k] is.
func (p *piece) slot(k int) int {
	if p.whole {
		return int(p.rows[k])
	}
	return k
}

// AllRows returns 0, 1 and so on for each row.
func AllRows(in *Rows) []int32 {
	rows := in.Rows(in.Len)[:in.Len]
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// isCheap reports whether e may be computed for rows that do not need it.
func (e *Expr) isCheap() bool {
	return !e.Any(func(node *Expr) bool { return node.Op == OpCall && !node.cheap })
}

// evalPiece computes e for the given rows. No other row can make it fail.
func evalPiece(in *Rows, e *Expr, rows []int32) (piece, error) {
	if len(rows) == 0 {
		return piece{}, nil
	}
	whole := len(rows) == in.Len || e.Op != OpCall || 4*len(rows) > in.Len && e.isCheap()
	if !whole {
		in = in.Select(rows)
	}
	values, err := e.Eval(in)
	return piece{values, rows, whole}, err
}

// splitTrue parts the rows of a boolean piece into those that are true and the rest.
func splitTrue(ctx *Context, p piece) (yes, no []int32) {
	n, taken := len(p.rows), 0
	yes, no = ctx.Rows(n)[:n], ctx.Rows(n)[:n]
	for k, row := range p.rows {
		slot := p.slot(k)
		yes[taken], no[k-taken] = row, row
		taken += int(p.values.Data[slot]&1) &^ bitAt(p.values.Nulls, slot)
	}
	return yes[:taken], no[:n-taken]
}

// splitNulls parts the rows of a piece into those that are NULL and the rest.
func splitNulls(ctx *Context, p piece) (nulls, others []int32) {
	if !p.values.HasNulls() {
		return nil, p.rows
	}
	n, found := len(p.rows), 0
	nulls, others = ctx.Rows(n)[:n], ctx.Rows(n)[:n]
	for k, row := range p.rows {
		nulls[found], others[k-found] = row, row
		found += bitAt(p.values.Nulls, p.slot(k))
	}
	return nulls[:found], others[:n-found]
}

// bitAt is Bitmap.Get as a number, so that NULLs in no order cost no mispredicted branches.
func bitAt(b vec.Bitmap, i int) int {
	if i>>6 >= len(b) {
		return 0
	}
	return int(b[i>>6] >> (i & 63) & 1)
}

// merge joins pieces that cover every row. Where two have a row, the later one wins.
func merge(in *Rows, t *types.Type, pieces []piece) *vec.Vector {
	for i := len(pieces) - 1; i >= 0; i-- {
		if p := pieces[i]; len(p.rows) == in.Len && p.values != nil {
			return p.values
		} else if len(p.rows) > 0 {
			break
		}
	}
	out := in.New(t)
	switch t.Width() {
	case 1:
		scatter[int8](out, in.Len, pieces)
	case 2:
		scatter[int16](out, in.Len, pieces)
	case 4:
		scatter[int32](out, in.Len, pieces)
	case 8:
		scatter[int64](out, in.Len, pieces)
	case 16:
		scatter[decimal.Num](out, in.Len, pieces)
	default:
		mergeVariable(in, out, pieces)
	}
	return out
}

func scatter[T vec.Fixed](out *vec.Vector, n int, pieces []piece) {
	slots := vec.Extend[T](out, n)
	for _, p := range pieces {
		if p.values != nil && len(p.rows) == n { // the first argument of a coalesce
			copy(slots, vec.Values[T](p.values))
			out.Nulls = append(out.Nulls[:0], p.values.Nulls...)
			continue
		}
		if p.values != nil {
			values := vec.Values[T](p.values)
			for k, row := range p.rows {
				slots[row] = values[p.slot(k)]
			}
		}
		if p.values != nil && !p.values.HasNulls() && !out.HasNulls() {
			continue
		}
		for k, row := range p.rows {
			if p.values == nil || p.values.IsNull(p.slot(k)) {
				out.Nulls.Set(int(row))
			} else {
				out.Nulls.Clear(int(row))
			}
		}
	}
	out.Nulls.Truncate(n)
}

func mergeVariable(in *Rows, out *vec.Vector, pieces []piece) {
	owners, slots := in.Rows(in.Len)[:in.Len], in.Rows(in.Len)[:in.Len]
	for i, p := range pieces {
		for k, row := range p.rows {
			owners[row], slots[row] = int32(i), int32(p.slot(k))
		}
	}
	isBytes := out.Type.HoldsBytes()
	for row, owner := range owners {
		switch values, slot := pieces[owner].values, int(slots[row]); {
		case values == nil || values.IsNull(slot):
			out.AppendNull()
		case isBytes:
			out.AppendBytes(values.Bytes(slot))
		default:
			out.AppendRow(values, slot)
		}
	}
}

// sharedOperand names the node that computes an operand once.
const sharedOperand = "with"

// mostCopied is the size of the largest operand that a definition may repeat, so that nested calls cannot multiply.
const mostCopied = 16

// Sharing binds a function whose definition uses argument i twice. A small operand is repeated, so that plans see
// through the call. One that is large or volatile is computed once, as the parameter of a lambda.
func (c *Call) Sharing(i int, define func(operand *Expr) *Expr) *Expr {
	operand, size := c.Args[i], 0
	if !operand.Any(func(node *Expr) bool { size++; return node.Volatile || size > mostCopied }) {
		return define(operand)
	}
	id := NewColumnID()
	body := define(Column(id, "value", operand.Type))
	lambda := &Expr{Op: OpLambda, Type: body.Type, Params: []ColumnID{id}, Args: []*Expr{body}}
	return NewCall(sharedOperand, body.Type, []*Expr{operand, lambda}, func(in *Rows, args []*Expr) (*vec.Vector, error) {
		value, err := args[0].Eval(in)
		if err != nil {
			return nil, err
		}
		scope := *in
		scope.ids, scope.columns = slices.Clip(in.ids), slices.Clip(in.columns)
		scope.Set(args[1].Params[0], value)
		return args[1].Args[0].Eval(&scope)
	})
}
