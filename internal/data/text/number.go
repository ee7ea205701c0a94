// Package text converts values to and from text as Spark's casts do.
package text

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// AppendFloat writes a FLOAT (bits is 32) or a DOUBLE (64) as Java does: 100.0, 0.001, 1.0E7, NaN, -Infinity.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		if dst = strconv.AppendFloat(dst, f, 'f', -1, bits); f == math.Trunc(f) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	n, scale := decimal.Digits(math.Abs(f), bits)
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n.LowBits(), 10)
	fraction := bytes.TrimRight(digits[1:], "0")
	if dst = append(append(dst, digits[0], '.'), fraction...); len(fraction) == 0 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(append(dst, 'E'), int64(len(digits)-1-scale), 10)
}

// ParseInt reads a whole number that fits in the given number of bits. Space may surround it.
func ParseInt(s string, bits int) (int64, bool) {
	s = datetime.Trim(s)
	negative := s != "" && s[0] == '-'
	if negative || s != "" && s[0] == '+' {
		s = s[1:]
	}
	var size uint64
	for i := range len(s) {
		digit := s[i] - '0'
		if digit > 9 || size > 1<<63/10 {
			return 0, false
		}
		size = size*10 + uint64(digit)
	}
	if negative {
		return -int64(size), size <= 1<<(bits-1) && s != ""
	}
	return int64(size), size < 1<<(bits-1) && s != ""
}

// ParseFloat reads a FLOAT (bits is 32) or a DOUBLE (64): Java's forms, and inf, infinity and nan in any letter case.
func ParseFloat(s string, bits int) (float64, bool) {
	s = datetime.Trim(s)
	if n := len(s); n > 1 && s[n-1] > '9' {
		if suffix := s[n-1] | 0x20; (suffix == 'd' || suffix == 'f') && s[n-2] <= '9' {
			s = s[:n-1]
		} else if s == "+NaN" || s == "-NaN" {
			s = s[1:]
		}
	}
	f, err := strconv.ParseFloat(s, bits)
	return f, (err == nil || errors.Is(err, strconv.ErrRange)) && strings.IndexByte(s, '_') < 0
}

// ParseDecimal is decimal.Parse for a number that space may surround.
func ParseDecimal(s string, t *types.Type) (decimal.Num, error) {
	return decimal.Parse(datetime.Trim(s), t)
}

// ParseBool reads true, t, yes, y, 1 and their opposites, in any letter case.
func ParseBool(s string) (value, ok bool) {
	s = datetime.Trim(s)
	for i, word := range [...]string{"true", "false", "t", "f", "yes", "no", "y", "n", "1", "0"} {
		if len(s) == len(word) && strings.EqualFold(s, word) {
			return i%2 == 0, true
		}
	}
	return false, false
}
