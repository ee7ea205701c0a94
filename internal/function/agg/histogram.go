package agg

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	Register("histogram_numeric", "x, n", "Up to n bins of uneven width, each with its centre x and its height y.", true, bindHistogram)
}

func bindHistogram(env expr.Env, c *Call) (*types.Type, func() Summary, error) {
	t := c.Args[0].Type
	most, err := c.Setting(1, 0, 2, math.MaxInt32, "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE")
	if err == nil && !t.IsIntegral() && !t.IsInterval() && !expr.IsDatetime(t) {
		if err = c.coerceToDouble(env, 0); !t.IsNumeric() {
			t = types.Double
		}
	}
	bin := types.Struct(types.Field{Name: "x", Type: t}, types.Field{Name: "y", Type: types.Double})
	return types.Array(bin), func() Summary { return &histogram{most: int(most), random: 31183 ^ javaMultiplier} }, err
}

// histogram is Ben-Haim and Tom-Tov's: when it has a bin too many, the two nearest become one.
type histogram struct {
	most   int
	bins   []bin
	random uint64 // java.util.Random, which breaks ties as it does in Spark
}

type bin struct{ X, Y float64 }

const javaMultiplier = 0x5deece66d

func (h *histogram) draw() float64 {
	next := func(bits int) uint64 {
		h.random = (h.random*javaMultiplier + 11) & (1<<48 - 1)
		return h.random >> (48 - bits)
	}
	return float64(next(26)<<27+next(27)) / (1 << 53)
}

func (h *histogram) insert(b bin) {
	if at, found := slices.BinarySearchFunc(h.bins, b, func(a, b bin) int { return vec.CompareFloats(a.X, b.X) }); found {
		h.bins[at].Y += b.Y
	} else {
		h.bins = slices.Insert(h.bins, at, b)
	}
}

func (h *histogram) trim() {
	for len(h.bins) > h.most {
		at, least, ties := 0, h.bins[1].X-h.bins[0].X, 1.0
		for i := 1; i < len(h.bins)-1; i++ {
			if gap := h.bins[i+1].X - h.bins[i].X; gap < least {
				at, least, ties = i, gap, 1
			} else if gap == least {
				if ties++; h.draw() <= 1/ties {
					at = i
				}
			}
		}
		a, b := h.bins[at], h.bins[at+1]
		height := a.Y + b.Y
		h.bins = slices.Replace(h.bins, at, at+2, bin{float64(a.X*(a.Y/height)) + float64(b.X/height*b.Y), height})
	}
}

func (h *histogram) Add(args []*vec.Vector, row int) error {
	h.insert(bin{asDouble(args[0], row), 1})
	h.trim()
	return nil
}

func (h *histogram) Absorb(encoded []byte) error {
	bins := make([]bin, len(encoded)/16)
	_, err := binary.Decode(encoded[8:], binary.LittleEndian, bins)
	for _, b := range bins {
		h.insert(b)
	}
	h.random = binary.LittleEndian.Uint64(encoded)
	h.trim()
	return err
}

func (h *histogram) Encode(dst []byte) []byte {
	dst, _ = binary.Append(binary.LittleEndian.AppendUint64(dst, h.random), binary.LittleEndian, h.bins) // bins have one size
	return dst
}

func (h *histogram) Size() int { return 48 + 16*cap(h.bins) }

func (h *histogram) Result(out *vec.Vector) error {
	if len(h.bins) == 0 {
		out.AppendNull()
		return nil
	}
	bins := out.Children[0]
	for _, b := range h.bins {
		appendDouble(bins.Children[0], b.X)
		vec.Append(bins.Children[1], b.Y)
		bins.EndNested()
	}
	out.EndNested()
	return nil
}
