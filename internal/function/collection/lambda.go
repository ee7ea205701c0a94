package collection

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// higherOrder makes the kernel of a function with lambdas. It hands fn the values of the arguments before the first
// lambda, in which a row that is NULL has no entries, and then the lambdas.
func higherOrder(fn func(in *expr.Rows, values []*vec.Vector, lambdas []*expr.Expr) (*vec.Vector, error)) expr.Kernel {
	return func(in *expr.Rows, args []*expr.Expr) (*vec.Vector, error) {
		values := make([]*vec.Vector, slices.IndexFunc(args, func(arg *expr.Expr) bool { return arg.Op == expr.OpLambda }))
		for i := range values {
			v, err := args[i].Eval(in)
			if err != nil {
				if v, err = expr.EvalPastNulls(in, args[i], values[:i], err); err != nil {
					return nil, err
				}
			}
			if values[i] = v; len(v.Children) > 0 && len(v.Offsets) > 0 {
				values[i] = expr.Compacted(in.Context, v)
			}
		}
		return fn(in, values, args[len(values):])
	}
}

// runLambda evaluates a lambda once for each owner, which is the row of in whose columns the body sees.
// The result lives until the next run on in.
func runLambda(in *expr.Rows, lambda *expr.Expr, owners []int32, params ...*vec.Vector) (*vec.Vector, error) {
	scope := in.Select(owners)
	scope.Context = in.Scratch()
	for k, id := range lambda.Params {
		scope.Set(id, params[k])
	}
	return lambda.Args[0].Eval(scope)
}

// applyLambda is runLambda for any number of owners. It works in steps, so that the copies of the columns that the body reads
// stay small.
func applyLambda(in *expr.Rows, lambda *expr.Expr, owners []int32, params ...*vec.Vector) (*vec.Vector, error) {
	const stepBytes = 16 << 20
	rowBytes := 1
	for _, id := range lambda.Columns() {
		rowBytes += widestRow(in.Column(id))
	}
	step := min(max(stepBytes/rowBytes, 1), vec.ChunkRows)
	out, parts := in.New(lambda.Type), make([]*vec.Vector, len(lambda.Params))
	for from := 0; from < len(owners); from += step {
		to := min(from+step, len(owners))
		for k := range parts {
			parts[k] = params[k].Slice(from, to)
		}
		v, err := runLambda(in, lambda, owners[from:to], parts...)
		if err != nil {
			return nil, err
		}
		if out.Size()+expr.RangeSize(v, 0, v.Len) > expr.MaxChunkBytes {
			return nil, expr.ChunkTooLarge("a lambda")
		}
		out.AppendRange(v, 0, v.Len)
	}
	return out, nil
}

func widestRow(v *vec.Vector) int {
	widest := v.Type.Width()
	for i := 0; i < v.Len && v.Type.Width() == 0; i++ {
		widest = max(widest, expr.RangeSize(v, i, i+1))
	}
	return widest
}

// ownersOf returns the row of each entry of compacted arrays or maps.
func ownersOf(in *expr.Rows, source *vec.Vector) []int32 {
	owners := in.Rows(int(source.Offsets[source.Len]))
	for row := range source.Len {
		for range source.Offsets[row+1] - source.Offsets[row] {
			owners = append(owners, int32(row))
		}
	}
	return owners
}

// applyToEntries applies a lambda to a map's keys and values, or to an array's elements and perhaps their indexes.
func applyToEntries(in *expr.Rows, lambda *expr.Expr, source *vec.Vector) (*vec.Vector, error) {
	owners, params := ownersOf(in, source), source.Children
	if len(lambda.Params) > len(params) {
		indexes := in.New(types.Int)
		out := vec.Extend[int32](indexes, len(owners))
		for k, row := range owners {
			out[k] = int32(k) - source.Offsets[row]
		}
		params = []*vec.Vector{params[0], indexes}
	}
	return applyLambda(in, lambda, owners, params...)
}
