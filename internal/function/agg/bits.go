package agg

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func init() {
	and := func(a, b int64) int64 { return a & b }
	or := func(a, b int64) int64 { return a | b }
	xor := func(a, b int64) int64 { return a ^ b }
	register(
		Function{
			Name: "bool_and", Aliases: []string{"every"}, Signature: "bool_and(condition)", minArgs: 1, maxArgs: 1,
			Doc: "Whether every value is true.", bind: bindBoolean(and),
		},
		Function{
			Name: "bool_or", Aliases: []string{"any", "some"}, Signature: "bool_or(condition)", minArgs: 1, maxArgs: 1,
			Doc: "Whether any value is true.", bind: bindBoolean(or),
		},
		Function{Name: "bit_and", Signature: "bit_and(n)", Doc: "The bitwise AND of integers.", minArgs: 1, maxArgs: 1, bind: bindBits(and)},
		Function{Name: "bit_or", Signature: "bit_or(n)", Doc: "The bitwise OR of integers.", minArgs: 1, maxArgs: 1, bind: bindBits(or)},
		Function{Name: "bit_xor", Signature: "bit_xor(n)", Doc: "The bitwise XOR of integers.", minArgs: 1, maxArgs: 1, bind: bindBits(xor)},
	)
}

func bindBoolean(combine func(a, b int64) int64) func(expr.Env, *Call) error {
	return func(env expr.Env, c *Call) error {
		if err := c.coerce(env, 0, types.Boolean, types.Boolean.Equal); err != nil {
			return err
		}
		return c.returns(types.Boolean, func(*Call) Accumulator { return &bitFold[int8]{combine: combine} })
	}
}

func bindBits(combine func(a, b int64) int64) func(expr.Env, *Call) error {
	return func(_ expr.Env, c *Call) error {
		if c.Args[0].Type.Kind == types.KindNull {
			c.Args[0] = expr.Literal(types.Int, nil)
		}
		t := c.Args[0].Type
		if !t.IsIntegral() {
			return c.WrongType(0, "an integer")
		}
		return c.returns(t, func(*Call) Accumulator {
			switch t.Kind {
			case types.KindTinyInt:
				return &bitFold[int8]{combine: combine}
			case types.KindSmallInt:
				return &bitFold[int16]{combine: combine}
			case types.KindInt:
				return &bitFold[int32]{combine: combine}
			default:
				return &bitFold[int64]{combine: combine}
			}
		})
	}
}

type bitFold[T int8 | int16 | int32 | int64] struct {
	state.Cells[tally[int64]]
	combine func(a, b int64) int64
}

func (a *bitFold[T]) add(group uint32, value int64) {
	if a.At[group].count > 0 {
		value = a.combine(a.At[group].value, value)
	}
	a.At[group] = tally[int64]{1, value}
}

func (a *bitFold[T]) Update(groups []uint32, args []*vec.Vector) error {
	for row, value := range vec.Values[T](args[0]) {
		if !args[0].IsNull(row) {
			a.add(groups[row], int64(value))
		}
	}
	return nil
}

func (a *bitFold[T]) Merge(into, from uint32) error {
	if a.At[from].count > 0 {
		a.add(into, a.At[from].value)
	}
	return nil
}

func (a *bitFold[T]) Result(out *vec.Vector, groups []uint32) error {
	appendTallies(out, a.At, groups, func(cell tally[int64]) T { return T(cell.value) })
	return nil
}
