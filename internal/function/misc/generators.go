package misc

import (
	"encoding/binary"
	"math"

	"github.com/twmb/murmur3"
)

// The generators that Spark uses, so that a seed gives its sequence.

// source is what the functions draw from: one of these, or the epoch's *rand.Rand.
type source interface {
	Float64() float64
	NormFloat64() float64
	Uint32() uint32
	Uint64() uint64
	IntN(n int) int
}

// javaRandom derives draws from a stream of bits as java.util.Random does.
type javaRandom struct {
	next     func(bits int) uint64
	spare    float64
	hasSpare bool
}

func (r *javaRandom) Uint32() uint32   { return uint32(r.next(32)) }
func (r *javaRandom) Uint64() uint64   { return r.next(32)<<32 | r.next(32) }
func (r *javaRandom) Float64() float64 { return float64(r.next(26)<<27+r.next(27)) / (1 << 53) }

func (r *javaRandom) IntN(n int) int {
	if n&(n-1) == 0 {
		return n * int(r.next(31)) >> 31
	}
	for {
		if drawn := int(r.next(31)); drawn-drawn%n+n-1 <= math.MaxInt32 {
			return drawn % n
		}
	}
}

func (r *javaRandom) NormFloat64() float64 {
	for r.hasSpare = !r.hasSpare; r.hasSpare; {
		x, y := 2*r.Float64()-1, 2*r.Float64()-1
		if s := float64(x*x) + float64(y*y); s < 1 && s != 0 {
			factor := math.Sqrt(-2 * math.Log(s) / s)
			r.spare = y * factor
			return x * factor
		}
	}
	return r.spare
}

func xorShift(seed int64) source {
	const arraySeed = 0x3c074a61 // Scala's
	spelt := binary.BigEndian.AppendUint64(nil, uint64(seed))
	low := murmur3.SeedSum32(arraySeed, spelt)
	x := uint64(murmur3.SeedSum32(low, spelt))<<32 | uint64(low)
	return &javaRandom{next: func(bits int) uint64 {
		x ^= x << 21
		x ^= x >> 35
		x ^= x << 4
		return x & (1<<bits - 1)
	}}
}

// mersenneTwister is MT19937, seeded by an array of the two halves of the seed.
func mersenneTwister(seed int64) source {
	const n, m = 624, 397
	mt := [n]uint32{19650218}
	for i := 1; i < n; i++ {
		mt[i] = 1812433253*(mt[i-1]^mt[i-1]>>30) + uint32(i)
	}
	for k, i := 0, 1; k < 2*n-1; k++ {
		if mixed := mt[i-1] ^ mt[i-1]>>30; k < n {
			mt[i] = mt[i] ^ mixed*1664525 + uint32(seed>>(32-k%2*32)) + uint32(k%2)
		} else {
			mt[i] = mt[i] ^ mixed*1566083941 - uint32(i)
		}
		if i++; i == n {
			mt[0], i = mt[n-1], 1
		}
	}
	mt[0] = 1 << 31
	at := 0
	return &javaRandom{next: func(bits int) uint64 {
		y := mt[at]&(1<<31) | mt[(at+1)%n]&^(1<<31)
		y = mt[(at+m)%n] ^ y>>1 ^ y&1*0x9908b0df
		mt[at], at = y, (at+1)%n
		y ^= y >> 11
		y ^= y << 7 & 0x9d2c5680
		y ^= y << 15 & 0xefc60000
		return uint64((y ^ y>>18) >> (32 - bits))
	}}
}
