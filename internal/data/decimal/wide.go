package decimal

import (
	"math/big"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// wide is a 256-bit magnitude, least word first: room for the product of any two decimals.
type wide [4]uint64

// mostWordDigits is the largest power of ten that fits a word.
const mostWordDigits = 19

func magnitude(n Num) (w wide, negative bool) {
	if negative = n.HighBits() < 0; negative {
		n = n.Negate()
	}
	return wide{n.LowBits(), uint64(n.HighBits())}, negative
}

// signed returns the decimal of a magnitude, unless it has more than 38 digits.
func (w *wide) signed(negative bool) (Num, bool) {
	n := decimal128.New(int64(w[1]), w[0])
	ok := w[2]|w[3] == 0 && n.HighBits() >= 0 && n.Less(powers[maxDigits])
	if negative {
		n = n.Negate()
	}
	return n, ok
}

// mulAdd sets w to w*factor + carry, and reports false on overflow.
func (w *wide) mulAdd(factor, carry uint64) bool {
	for i, word := range w {
		high, low := bits.Mul64(word, factor)
		w[i], carry = bits.Add64(low, carry, 0)
		carry += high
	}
	return carry == 0
}

func (w *wide) add(other *wide) {
	var carry uint64
	for i := range w {
		w[i], carry = bits.Add64(w[i], other[i], carry)
	}
}

func (w *wide) sub(other *wide) {
	var borrow uint64
	for i := range w {
		w[i], borrow = bits.Sub64(w[i], other[i], borrow)
	}
}

func (w *wide) less(other *wide) bool {
	for i := 3; i > 0; i-- {
		if w[i] != other[i] {
			return w[i] < other[i]
		}
	}
	return w[0] < other[0]
}

func (w *wide) divWord(divisor uint64) (remainder uint64) {
	for i := 3; i >= 0; i-- {
		if w[i]|remainder != 0 {
			w[i], remainder = bits.Div64(remainder, w[i], divisor)
		}
	}
	return remainder
}

// div sets w to the quotient. Only a divisor past 64 bits allocates.
func (w *wide) div(divisor *wide) (remainder wide) {
	switch {
	case divisor[1]|divisor[2]|divisor[3] == 0:
		remainder[0] = w.divWord(divisor[0])
	case w.less(divisor):
		remainder, *w = *w, wide{}
	default:
		q, r := new(big.Int).QuoRem(w.big(), divisor.big(), new(big.Int))
		*w, remainder = wideOf(q), wideOf(r)
	}
	return remainder
}

func (w *wide) big() *big.Int {
	var raw [32]byte
	for i := range raw {
		raw[31-i] = byte(w[i/8] >> (i % 8 * 8))
	}
	return new(big.Int).SetBytes(raw[:])
}

func wideOf(n *big.Int) (w wide) {
	var raw [32]byte
	n.FillBytes(raw[:])
	for i := range raw {
		w[i/8] |= uint64(raw[31-i]) << (i % 8 * 8)
	}
	return w
}

// shift multiplies by ten to the power of digits, rounding if that is negative. It reports false on overflow.
func (w *wide) shift(digits int, mode Rounding, negative bool) bool {
	if *w == (wide{}) {
		return true
	}
	for ; digits > 0; digits -= min(digits, mostWordDigits) {
		if !w.mulAdd(powers[min(digits, mostWordDigits)].LowBits(), 0) {
			return false
		}
	}
	var remainder, divisor uint64
	inexact := false
	for drop := min(-digits, 80); drop > 0; drop -= mostWordDigits {
		inexact = inexact || remainder != 0
		divisor = powers[min(drop, mostWordDigits)].LowBits()
		remainder = w.divWord(divisor)
	}
	if digits < 0 && mode.roundsAway(negative, w[0]&1 == 1, remainder, divisor/2, inexact) {
		w.mulAdd(1, 1)
	}
	return true
}
