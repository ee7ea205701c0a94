package agg

import (
	"bytes"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	Register("bitmap_construct_agg", "position", "The bitmap of 32,768 bits in which those from bitmap_bit_position are set.", false,
		bindBitmap(types.BigInt, 0))
	Register("bitmap_or_agg", "bitmap", "The bits that are set in any bitmap.", false, bindBitmap(types.Binary, 0))
	Register("bitmap_and_agg", "bitmap", "The bits that are set in every bitmap.", false, bindBitmap(types.Binary, 0xff))
}

// bitmap keeps the bits that any input has, or that all have if it starts full.
type bitmap struct {
	bits [4096]byte
	all  bool
}

func bindBitmap(arg *types.Type, fill byte) Summarizer {
	return func(env expr.Env, c *Call) (*types.Type, func() Summary, error) {
		start := bitmap{[4096]byte(bytes.Repeat([]byte{fill}, 4096)), fill != 0}
		return types.Binary, func() Summary { return new(start) },
			c.coerce(env, 0, arg, func(t *types.Type) bool { return t.Equal(arg) || t.IsNumeric() && arg.IsNumeric() })
	}
}

func (b *bitmap) Add(args []*vec.Vector, row int) error {
	if args[0].Type.IsBytes() {
		return b.Absorb(args[0].Bytes(row))
	}
	place := vec.Values[int64](args[0])[row]
	if uint64(place) >= uint64(8*len(b.bits)) {
		return fault.Data("INVALID_BITMAP_POSITION", "a bitmap has no position %d", place).WithHint("Take it from bitmap_bit_position.")
	}
	b.bits[place/8] |= 1 << (place % 8)
	return nil
}

func (b *bitmap) Absorb(other []byte) error {
	other = other[:min(len(other), len(b.bits))]
	for i, eight := range other {
		if b.all {
			b.bits[i] &= eight
		} else {
			b.bits[i] |= eight
		}
	}
	if b.all {
		clear(b.bits[len(other):])
	}
	return nil
}

func (b *bitmap) Encode(dst []byte) []byte { return append(dst, b.bits[:]...) }
func (b *bitmap) Size() int                { return len(b.bits) }

func (b *bitmap) Result(out *vec.Vector) error {
	out.AppendBytes(b.bits[:])
	return nil
}
