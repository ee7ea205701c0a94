package agg

import (
	"encoding/binary"
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/function/hash"
)

func init() {
	Register("count_min_sketch", "x, epsilon, confidence, seed",
		"The bytes of Spark's CountMinSketch of whole numbers, text or bytes, with at most 1,048,576 counters.", false, bindCountMin)
}

const maxCounters = 1 << 20

func bindCountMin(env expr.Env, c *Call) (*types.Type, func() Summary, error) {
	if t := c.Args[0].Type; !t.IsBytes() {
		if err := c.coerce(env, 0, types.BigInt, (*types.Type).IsIntegral); err != nil {
			return nil, nil, err
		}
	}
	var settings [3]any
	for i, t := range []*types.Type{types.Double, types.Double, types.BigInt} {
		err := c.coerce(env, i+1, t, func(given *types.Type) bool { return given.IsIntegral() || given.IsNumeric() && t == types.Double })
		if err == nil {
			settings[i], err = c.constant(i + 1)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	epsilon, confidence := settings[0].(float64), settings[1].(float64)
	width, depth := math.Ceil(2/epsilon), math.Ceil(-math.Log1p(-confidence)/math.Ln2)
	if valid := width >= 1 && depth >= 1 && width*depth <= maxCounters; !valid {
		return nil, nil, fault.Script("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "count_min_sketch needs an epsilon above 0 and a confidence "+
			"between 0 and 1, which together ask for at most %d counters", maxCounters).At(c.Args[1].Pos)
	}
	factors, random := make([]int64, int(depth)), uint64(int32(settings[2].(int64)))^javaMultiplier
	for i := range factors {
		for factors[i] = math.MaxInt32; factors[i] == math.MaxInt32; { // java.util.Random.nextInt(Integer.MAX_VALUE)
			random = (random*javaMultiplier + 11) & (1<<48 - 1)
			factors[i] = int64(random >> 17)
		}
	}
	return types.Binary, func() Summary { return &countMin{factors: factors, counts: make([]uint64, int(width*depth))} }, nil
}

// countMin has a row of counters for each hash function.
type countMin struct {
	factors []int64
	counts  []uint64
	total   uint64
}

func (s *countMin) Add(args []*vec.Vector, row int) error {
	s.total++
	width := len(s.counts) / len(s.factors)
	if args[0].Type.IsBytes() {
		first := hash.Murmur3(args[0].Bytes(row), 0)
		second := hash.Murmur3(args[0].Bytes(row), first)
		for i := range s.factors {
			place := int(first+int32(i)*second) % width
			s.counts[i*width+max(place, -place)]++
		}
		return nil
	}
	for i, factor := range s.factors {
		h := factor * vec.Values[int64](args[0])[row]
		s.counts[i*width+int((h+h>>32)&math.MaxInt32)%width]++
	}
	return nil
}

func (s *countMin) Absorb(encoded []byte) error {
	s.total += binary.BigEndian.Uint64(encoded[4:])
	encoded = encoded[len(encoded)-8*len(s.counts):]
	for i := range s.counts {
		s.counts[i] += binary.BigEndian.Uint64(encoded[8*i:])
	}
	return nil
}

func (s *countMin) Encode(dst []byte) []byte {
	const version = 1
	dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, version), s.total)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(s.factors)))
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(s.counts)/len(s.factors)))
	for _, factor := range s.factors {
		dst = binary.BigEndian.AppendUint64(dst, uint64(factor))
	}
	for _, count := range s.counts {
		dst = binary.BigEndian.AppendUint64(dst, count)
	}
	return dst
}

func (s *countMin) Size() int { return 8 * len(s.counts) }

func (s *countMin) Result(out *vec.Vector) error {
	out.AppendBytes(s.Encode(nil))
	return nil
}
