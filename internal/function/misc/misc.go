// Package misc has the functions of chance, errors and the session.
package misc

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("other",
		expr.Func("typeof", "x", "The name of x's type.", func(c *expr.Call) *expr.Expr { return expr.TextLiteral(c.Args[0].Type.String()) }),
		expr.Func("uuid", "", "A random UUID. A replayed batch draws the same.", bindUUID, expr.Random),
		expr.Func("rand random", "[seed]", "A random DOUBLE from 0 up to 1. Draws follow the batch's seed, not this one.",
			random((*rand.Rand).Float64), expr.Random, expr.NeverNull),
		expr.Func("randn", "[seed]", "A random DOUBLE from the standard normal distribution, drawn as by rand.",
			random((*rand.Rand).NormFloat64), expr.Random, expr.NeverNull),
		expr.Func("raise_error", "message", "Stops the query with the message.", bindRaiseError),
		expr.Func("assert_true", "condition[, message]", "NULL if the condition is true; otherwise it stops the query.", bindAssert),
	)
}

func bindUUID(c *expr.Call) *expr.Expr {
	return c.Strict(types.String, func(f *expr.Frame) error {
		return expr.FillText(f, func(dst []byte, _ int) ([]byte, error) {
			var id [16]byte
			binary.BigEndian.PutUint64(id[:], f.Clock.Random.Uint64()&^0xf000|0x4000) // version 4
			binary.BigEndian.PutUint64(id[8:], f.Clock.Random.Uint64()>>2|1<<63)      // variant 2
			dst = hex.AppendEncode(dst, id[:4])
			for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
				dst = hex.AppendEncode(append(dst, '-'), group)
			}
			return dst, nil
		})
	})
}

func random(draw func(*rand.Rand) float64) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		if len(c.Args) == 1 && c.Want(types.BigInt).Args[0].Op != expr.OpLiteral {
			return c.NotConstant("SEED_EXPRESSION_IS_UNFOLDABLE", "a seed")
		}
		return c.Lenient(types.Double, func(f *expr.Frame) error {
			out := vec.Extend[float64](f.Out, f.Len)
			for i := range out {
				out[i] = draw(f.Clock.Random)
			}
			return nil
		})
	}
}

func bindRaiseError(c *expr.Call) *expr.Expr {
	return c.Want(types.String).Lenient(types.Null, expr.EachRow(func(f *expr.Frame, i int) error {
		message, _ := f.Args[0].Get(i).(string)
		return fault.Data("USER_RAISED_EXCEPTION", "%s", message)
	}))
}

func bindAssert(c *expr.Call) *expr.Expr {
	c.Optional(2, expr.TextLiteral("'"+c.Args[0].String()+"' is not true!"))
	return c.Call("if", c.Args[0], expr.Null(types.Null), c.Call("raise_error", c.Args[1]))
}
