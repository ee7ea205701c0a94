package expr

import (
	"math/bits"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/types"
)

func init() {
	register("operators", []function{
		{"&", "a, b", "The bits that are set in both integers.", bindBitwise},
		{"|", "a, b", "The bits that are set in either integer.", bindBitwise},
		{"^", "a, b", "The bits that are set in just one of the integers.", bindBitwise},
		{"~", "x", "The integer with every bit flipped.", bindBitwise},
		{"<< shiftleft", "x, n", "x shifted left by n bits.", bindShift},
		{">> shiftright", "x, n", "x shifted right by n bits, keeping its sign.", bindShift},
		{">>> shiftrightunsigned", "x, n", "x shifted right by n bits, filling with zeros.", bindShift},
	})
	register("math", []function{
		{"bit_count", "x", "The number of bits that are set in x as a BIGINT.", bindBitCount},
	})
}

func bindBitwise(c *call) *Expr {
	t := c.unify()
	if t.Kind == types.KindNull {
		t = types.Int
	}
	if !t.IsIntegral() {
		return c.mismatch("BINARY_OP_WRONG_TYPE", "needs integers, not %s", t.SQL())
	}
	return cheap(c.want(t).strict(t, byWidth(t, bitwise[int8], bitwise[int16], bitwise[int32], bitwise[int64])(c.name)))
}

func bitwise[T integer](operator string) loop {
	switch operator {
	case "&":
		return map2(func(a, b T) T { return a & b })
	case "|":
		return map2(func(a, b T) T { return a | b })
	case "^":
		return map2(func(a, b T) T { return a ^ b })
	default:
		return map1(func(x T) T { return ^x })
	}
}

func bindShift(c *call) *Expr {
	t := c.wantAt(0, types.Int, types.BigInt)
	c.wantAt(1, types.Int)
	return cheap(c.strict(t, byWidth(t, nil, nil, shift[int32, uint32], shift[int64, uint64])(c.name)))
}

// shift takes the distance modulo the width, as Java does.
func shift[T int32 | int64, Unsigned uint32 | uint64](operator string) loop {
	mask := int32(8*unsafe.Sizeof(T(0)) - 1)
	switch operator {
	case "<<":
		return map2(func(x T, n int32) T { return x << (n & mask) })
	case ">>":
		return map2(func(x T, n int32) T { return x >> (n & mask) })
	default:
		return map2(func(x T, n int32) T { return T(Unsigned(x) >> (n & mask)) })
	}
}

func bindBitCount(c *call) *Expr {
	if c.args[0].Type.Kind > types.KindBigInt {
		return c.wrongType(0, "an integer or a boolean")
	}
	c.args[0] = c.cast(c.args[0], types.BigInt)
	return c.strict(types.Int, map1(func(x int64) int32 { return int32(bits.OnesCount64(uint64(x))) }))
}
