package expr

import (
	"math/bits"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

func init() {
	Register("operators",
		Func("&", "a, b", "The bits that are set in both integers.", bindBitwise, Commutative),
		Func("|", "a, b", "The bits that are set in either integer.", bindBitwise, Commutative),
		Func("^", "a, b", "The bits that are set in just one of the integers.", bindBitwise, Commutative),
		Func("~", "x", "The integer with every bit flipped.", bindBitwise),
		Func("<< shiftleft", "x, n", "x shifted left by n bits.", bindShift, ReadsBits),
		Func(">> shiftright", "x, n", "x shifted right by n bits, keeping its sign.", bindShift, ReadsBits),
		Func(">>> shiftrightunsigned", "x, n", "x shifted right by n bits, filling with zeros.", bindShift, ReadsBits),
	)
	Register("math",
		Func("bit_count", "x", "The number of bits that are set in x as a BIGINT.", bindBitCount, ReadsBits),
	)
}

func bindBitwise(c *Call) *Expr {
	t := c.Unify()
	if t.Kind == types.KindNull {
		t = types.Int
	}
	if !t.IsIntegral() {
		return c.Mismatch("BINARY_OP_WRONG_TYPE", "needs integers, not %s", t.SQL())
	}
	return Cheap(c.Want(t).Strict(t, ByWidth(t, bitwise[int8], bitwise[int16], bitwise[int32], bitwise[int64])(c.Name)))
}

func bitwise[T Integer](operator string) Loop {
	switch operator {
	case "&":
		return Map2(func(a, b T) T { return a & b })
	case "|":
		return Map2(func(a, b T) T { return a | b })
	case "^":
		return Map2(func(a, b T) T { return a ^ b })
	default:
		return Map1(func(x T) T { return ^x })
	}
}

func bindShift(c *Call) *Expr {
	t := c.WantAt(0, types.Int, types.BigInt)
	c.WantAt(1, types.Int)
	return Cheap(c.Strict(t, ByWidth(t, nil, nil, shift[int32, uint32], shift[int64, uint64])(c.Name)))
}

// shift takes the distance modulo the width, as Java does.
func shift[T int32 | int64, Unsigned uint32 | uint64](operator string) Loop {
	mask := int32(8*unsafe.Sizeof(T(0)) - 1)
	switch operator {
	case "<<":
		return Map2(func(x T, n int32) T { return x << (n & mask) })
	case ">>":
		return Map2(func(x T, n int32) T { return x >> (n & mask) })
	default:
		return Map2(func(x T, n int32) T { return T(Unsigned(x) >> (n & mask)) })
	}
}

func bindBitCount(c *Call) *Expr {
	if c.Args[0].Type.Kind > types.KindBigInt {
		return c.WrongType(0, "an integer or a boolean")
	}
	c.Args[0] = c.Cast(c.Args[0], types.BigInt)
	return c.Strict(types.Int, Map1(func(x int64) int32 { return int32(bits.OnesCount64(uint64(x))) }))
}
