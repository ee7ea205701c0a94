// Package hash has the functions of hashes and digests.
package hash

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("hash",
		expr.Func("hash", "x, ...", "Spark's 32-bit Murmur3 hash of the arguments.", hashing[int32](types.Int, murmur3), expr.ReadsBits, expr.OfInstants, expr.NeverNull),
		expr.Func("xxhash64", "x, ...", "Spark's 64-bit xxHash of the arguments.", hashing[int64](types.BigInt, xxHash), expr.ReadsBits, expr.OfInstants, expr.NeverNull),
	)
}

const hashSeed = 42

// hasher is a hash function in the three forms that Spark gives it. A value's hash is the seed of the next.
type hasher struct {
	ofInt   func(n uint32, seed uint64) uint64
	ofLong  func(n, seed uint64) uint64
	ofBytes func(b []byte, seed uint64) uint64
}

func hashing[R int32 | int64](t *types.Type, h *hasher) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		for _, arg := range c.Args {
			if arg.Type.Contains(types.KindMap) {
				return c.Mismatch("HASH_MAP_TYPE", "cannot hash a map, because equal maps may differ in order")
			} else if arg.Type.Contains(types.KindVariant) {
				return c.Mismatch("HASH_VARIANT_TYPE", "cannot hash a VARIANT, because equal ones may differ in their bytes")
			}
		}
		return c.Lenient(t, func(f *expr.Frame) error {
			out := vec.Extend[R](f.Out, f.Len)
			for i := range out {
				hash := uint64(hashSeed)
				for _, arg := range f.Args {
					hash = h.of(arg, i, hash)
				}
				out[i] = R(hash)
			}
			return nil
		})
	}
}

// Murmur3 returns Spark's 32-bit hash of some bytes.
func Murmur3(b []byte, seed int32) int32 { return int32(murmur3.ofBytes(b, uint64(seed))) }

// XXHash64 returns what xxhash64 gives for row i of v.
func XXHash64(v *vec.Vector, i int) uint64 { return xxHash.of(v, i, hashSeed) }

func (h *hasher) of(v *vec.Vector, i int, seed uint64) uint64 {
	if v.IsNull(i) {
		return seed
	}
	switch v.Type.Kind {
	case types.KindBoolean, types.KindTinyInt:
		return h.ofInt(uint32(int8(v.Data[i])), seed)
	case types.KindSmallInt:
		return h.ofInt(uint32(vec.Values[int16](v)[i]), seed)
	case types.KindInt, types.KindDate, types.KindYearMonth:
		return h.ofInt(uint32(vec.Values[int32](v)[i]), seed)
	case types.KindBigInt, types.KindTimestamp, types.KindTimestampNTZ, types.KindDayTime:
		return h.ofLong(uint64(vec.Values[int64](v)[i]), seed)
	case types.KindFloat:
		if x := vec.Values[float32](v)[i]; !expr.IsNaN(x) {
			return h.ofInt(math.Float32bits(vec.Normalize(x)), seed)
		}
		return h.ofInt(0x7fc00000, seed)
	case types.KindDouble:
		if x := vec.Values[float64](v)[i]; !expr.IsNaN(x) {
			return h.ofLong(math.Float64bits(vec.Normalize(x)), seed)
		}
		return h.ofLong(0x7ff8<<48, seed)
	case types.KindDecimal:
		return h.ofDecimal(vec.Values[decimal.Num](v)[i], v.Type.Precision, seed)
	case types.KindCalendar: // Spark leaves the days out
		interval := datetime.CalendarOf(vec.Values[decimal.Num](v)[i])
		return h.ofInt(uint32(interval.Months), h.ofLong(uint64(interval.Micros), seed))
	case types.KindString, types.KindBinary, types.KindVariant:
		return h.ofBytes(v.Bytes(i), seed)
	}
	from, to := i, i+1
	if v.Type.Kind != types.KindStruct {
		from, to = v.Bounds(i)
	}
	for k := from; k < to; k++ {
		for _, child := range v.Children {
			seed = h.of(child, k, seed)
		}
	}
	return seed
}

// ofDecimal hashes a wide decimal as the shortest big-endian two's complement of its digits.
func (h *hasher) ofDecimal(n decimal.Num, precision int, seed uint64) uint64 {
	if precision <= 18 {
		return h.ofLong(n.LowBits(), seed)
	}
	b := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(n.HighBits())), n.LowBits())
	for len(b) > 1 && int8(b[0]) == int8(b[1])>>7 {
		b = b[1:]
	}
	return h.ofBytes(b, seed)
}

// murmur3 differs from the usual one in a text's last bytes, which Spark mixes in one at a time, with their signs.
var murmur3 = &hasher{
	ofInt: func(n uint32, seed uint64) uint64 { return murmurEnd(murmurMix(uint32(seed), n), 4) },
	ofLong: func(n, seed uint64) uint64 {
		return murmurEnd(murmurMix(murmurMix(uint32(seed), uint32(n)), uint32(n>>32)), 8)
	},
	ofBytes: func(b []byte, seed uint64) uint64 {
		h, size := uint32(seed), len(b)
		for ; len(b) >= 4; b = b[4:] {
			h = murmurMix(h, binary.LittleEndian.Uint32(b))
		}
		for _, last := range b {
			h = murmurMix(h, uint32(int8(last)))
		}
		return murmurEnd(h, size)
	},
}

func murmurMix(h, word uint32) uint32 {
	return bits.RotateLeft32(h^bits.RotateLeft32(word*0xcc9e2d51, 15)*0x1b873593, 13)*5 + 0xe6546b64
}

func murmurEnd(h uint32, size int) uint64 {
	h ^= uint32(size)
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return uint64(h ^ h>>16)
}

var xxHash = &hasher{
	ofInt: func(n uint32, seed uint64) uint64 {
		var b [4]byte
		binary.LittleEndian.PutUint32(b[:], n)
		return xxHashBytes(b[:], seed)
	},
	ofLong: func(n, seed uint64) uint64 {
		var b [8]byte
		binary.LittleEndian.PutUint64(b[:], n)
		return xxHashBytes(b[:], seed)
	},
	ofBytes: xxHashBytes,
}

func xxHashBytes(b []byte, seed uint64) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.Write(b)
	return digest.Sum64()
}
