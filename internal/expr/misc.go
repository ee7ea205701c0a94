package expr

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("other", []function{
		{"typeof", "x", "The name of x's type.", func(c *call) *Expr { return textLiteral(c.args[0].Type.String()) }},
		{"uuid", "", "A random UUID. A replayed batch draws the same.", bindUUID},
		{"rand random", "[seed]", "A random DOUBLE from 0 up to 1. Draws follow the batch's seed, not this one.",
			random((*rand.Rand).Float64)},
		{"randn", "[seed]", "A random DOUBLE from the standard normal distribution, drawn as by rand.",
			random((*rand.Rand).NormFloat64)},
		{"raise_error", "message", "Stops the query with the message.", bindRaiseError},
		{"assert_true", "condition[, message]", "NULL if the condition is true; otherwise it stops the query.", bindAssert},
	})
}

func volatile(e *Expr) *Expr {
	e.Volatile = true
	return e
}

func bindUUID(c *call) *Expr {
	return volatile(c.strict(types.String, func(f *frame) error {
		return fillText(f, func(dst []byte, _ int) ([]byte, error) {
			var id [16]byte
			binary.BigEndian.PutUint64(id[:], f.Clock.Random.Uint64()&^0xf000|0x4000) // version 4
			binary.BigEndian.PutUint64(id[8:], f.Clock.Random.Uint64()>>2|1<<63)      // variant 2
			dst = hex.AppendEncode(dst, id[:4])
			for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
				dst = hex.AppendEncode(append(dst, '-'), group)
			}
			return dst, nil
		})
	}))
}

func random(draw func(*rand.Rand) float64) binder {
	return func(c *call) *Expr {
		if len(c.args) == 1 && c.want(types.BigInt).args[0].Op != OpLiteral {
			return c.notConstant("SEED_EXPRESSION_IS_UNFOLDABLE", "a seed")
		}
		return volatile(c.lenient(types.Double, func(f *frame) error {
			out := vec.Extend[float64](f.out, f.n)
			for i := range out {
				out[i] = draw(f.Clock.Random)
			}
			return nil
		}))
	}
}

func bindRaiseError(c *call) *Expr {
	return c.want(types.String).lenient(types.Null, eachRow(func(f *frame, i int) error {
		message, _ := f.args[0].Get(i).(string)
		return fault.Data("USER_RAISED_EXCEPTION", "%s", message)
	}))
}

func bindAssert(c *call) *Expr {
	c.optional(2, textLiteral("'"+c.args[0].String()+"' is not true!"))
	return c.call("if", c.args[0], null(types.Null), c.call("raise_error", c.args[1]))
}
