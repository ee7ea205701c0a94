package decimal

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Float returns the double nearest to n.
func Float(n Num, scale int) float64 {
	if small, ok := Int(n); ok && -1<<53 < small && small < 1<<53 && 0 <= scale && scale <= 22 {
		return float64(small) / math.Pow10(scale) // both are exact, so the quotient is rounded once
	}
	return parseFloat(n, scale, 64)
}

// Float32 returns the float nearest to n.
func Float32(n Num, scale int) float32 { return float32(parseFloat(n, scale, 32)) }

func parseFloat(n Num, scale, width int) float64 {
	var buffer [64]byte
	f, _ := strconv.ParseFloat(view(strconv.AppendInt(append(Append(buffer[:0], n, 0), 'e'), int64(-scale), 10)), width)
	return f
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// FromFloat returns the Digits of a double as a value of type t.
func FromFloat(f float64, t *types.Type) (Num, bool) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Num{}, false
	}
	n, scale := Digits(f, 64)
	return Convert(n, scale, t)
}

// Digits returns the decimal as which Java 17 prints a finite FLOAT (width is 32) or DOUBLE (64). It reads back as f,
// and is the shortest that does, except for some large numbers and powers of two. The scale may be negative.
func Digits(f float64, width int) (n Num, scale int) {
	if f < 0 {
		n, scale = Digits(-f, width)
		return n.Negate(), scale
	}
	precision, leastExponent := 53, -1074
	if width == 32 {
		precision, leastExponent = 24, -149
	}
	fraction, exponent := math.Frexp(f)
	step := max(exponent-precision, leastExponent) // the next number is 2^step away
	switch {
	case step > 0 && f < 1<<63:
		// A whole number keeps the digits that a quarter of a step does not cover.
		dropped := int(float64(max(step-2, 0)) * (math.Ln2 / math.Ln10))
		n, _ = Rescale(FromInt(int64(f)), 0, -dropped, HalfUp)
		return n, -dropped
	case fraction == 0.5 && (f < 0x1p-20 || f > 0x1p62):
		return digitsWithin(f, step-2)
	}
	var buffer [32]byte
	read, _ := scan(view(strconv.AppendFloat(buffer[:0], f, 'e', -1, width)))
	halfway := step > 0 && bits.TrailingZeros64(read.digits[0])-read.scale == step-1 // to the next number, perhaps
	if halfway || read.count == 1 && step == leastExponent {
		return digitsWithin(f, step-1)
	}
	return FromInt(int64(read.digits[0])), read.scale
}

// digitsWithin returns the first decimal of two or more digits that is nearer to f than 2^margin.
func digitsWithin(f float64, margin int) (Num, int) {
	limit, _ := new(big.Float).SetMantExp(big.NewFloat(1), margin).Rat(nil)
	value := new(big.Rat).SetFloat64(f)
	for decimals := 1; ; decimals++ {
		spelled := strconv.FormatFloat(f, 'e', decimals, 64)
		distance, _ := new(big.Rat).SetString(spelled)
		if distance.Abs(distance.Sub(distance, value)).Cmp(limit) < 0 {
			read, _ := scan(spelled)
			return FromInt(int64(read.digits[0])), read.scale
		}
	}
}
