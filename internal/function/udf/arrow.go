package udf

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Arrow returns the binder of a function that takes a chunk of rows at a time.
func Arrow(name string, params []types.Field, result *types.Type, function func(arrow.Record) (arrow.Array, error)) Binder {
	schema := types.ArrowSchema(params)
	compute := func(in *expr.Rows, args []*vec.Vector) (*vec.Vector, error) {
		out := in.New(result)
		if in.Len == 0 {
			return out, nil
		}
		array, err := function((&vec.Batch{Columns: args, Len: in.Len}).Record(schema))
		if err != nil {
			return nil, err
		}
		if array == nil {
			return nil, errors.New("it returned no array")
		}
		defer array.Release()
		if array.Len() != in.Len {
			return nil, fmt.Errorf("it returned %d values for %d rows", array.Len(), in.Len)
		}
		if err := CheckArrowType(array.DataType(), result); err != nil {
			return nil, err
		}
		out.AppendRange(vec.FromArray(array, result), 0, in.Len)
		return out, nil
	}
	return func(env expr.Env, args []*expr.Expr) (_ *expr.Expr, err error) {
		if err := checkArity(name, len(params), false, len(args)); err != nil {
			return nil, err
		}
		args = slices.Clone(args)
		for i, param := range params {
			if args[i], err = castArgument(env, name, i, args[i], param.Type); err != nil {
				return nil, err
			}
		}
		return newCall(name, result, args, compute), nil
	}
}

// CheckArrowType fails unless what a function returned holds the type that it declared.
func CheckArrowType(returned arrow.DataType, declared *types.Type) error {
	// Both go through Arrow's form, which has no units of intervals and no name for an array's elements.
	both, err := types.FromArrow([]arrow.Field{{Type: returned}, {Type: declared.Arrow()}})
	if err != nil || !both[0].Type.Equal(both[1].Type) {
		return fmt.Errorf("it returned the Arrow type %s, where %s needs %s", returned, declared.SQL(), declared.Arrow())
	}
	return nil
}
