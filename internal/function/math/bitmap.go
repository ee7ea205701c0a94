package math

import (
	"math/bits"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("math",
		expr.Func("getbit bit_get", "x, place", "The bit of an integer, counted from 0 for the lowest.", bindGetBit, expr.ReadsBits),
		expr.Func("bitmap_bucket_number", "n", "Which bitmap holds a BIGINT.", expr.Typed(types.BigInt, expr.Map1(func(n int64) int64 {
			if n > 0 {
				return 1 + (n-1)/bitmapBits
			}
			return n / bitmapBits
		}), types.BigInt)),
		expr.Func("bitmap_bit_position", "n", "Which bit of its bitmap stands for a BIGINT.", expr.Typed(types.BigInt,
			expr.Map1(func(n int64) int64 { return max(n-1, -n) % bitmapBits }), types.BigInt)),
		expr.Func("bitmap_count", "bitmap", "The number of bits that are set in a binary.", func(c *expr.Call) *expr.Expr {
			return c.WantExactly(0, types.Binary).Strict(types.BigInt, expr.Try1(func(bitmap string) (n int64, _ error) {
				for i := range len(bitmap) {
					n += int64(bits.OnesCount8(bitmap[i]))
				}
				return n, nil
			}))
		}),
	)
}

const bitmapBits = 32768

var errBitPlace = expr.NewProblem("INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE", "the type has no bit at that place")

func bindGetBit(c *expr.Call) *expr.Expr {
	width := int32(8 * c.WantAt(0, types.Int, types.BigInt, types.SmallInt, types.TinyInt).Width())
	return c.Want(types.BigInt, types.Int).Strict(types.TinyInt, expr.Try2(func(x int64, place int32) (int8, error) {
		return int8(x >> (place & 63) & 1), expr.Unless(0 <= place && place < width, errBitPlace)
	}))
}
