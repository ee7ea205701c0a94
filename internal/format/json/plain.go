package json

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// The functions here are short cuts for the values that most data is made of. For any other value, a bad one included,
// they change nothing and return failed, and the general code takes over.

// readPlain appends the value at i to the column of key k.
func readPlain(k *key, v *vec.Vector, data []byte, i int) int {
	if data[i] == '"' {
		quote := plainRun(data, i+1)
		switch text := data[i+1 : quote]; {
		case data[quote] != '"':
			return failed
		case k.kind == types.KindString:
			v.AppendBytes(text)
		case k.kind != types.KindTimestamp && k.kind != types.KindDate || k.parse(v, text) != nil:
			return failed
		}
		return quote + 1
	}
	if k.kind == types.KindDouble {
		f, end := smallFraction(data, i)
		if end != failed {
			vec.Append(v, f)
		}
		return end
	}
	switch n, end := smallInteger(data, i); {
	case end == failed:
	case k.kind == types.KindBigInt:
		vec.Append(v, n)
		return end
	case k.kind == types.KindInt && n == int64(int32(n)):
		vec.Append(v, int32(n))
		return end
	}
	return failed
}

// skipPlain steps over the value at i.
func skipPlain(data []byte, i int) int {
	if data[i] != '"' {
		_, end := smallInteger(data, i)
		return end
	}
	if quote := plainRun(data, i+1); data[quote] == '"' {
		return quote + 1
	}
	return failed
}

// eightDigits is the number that the first n bytes of w spell, for n from 0 to 8.
func eightDigits(w uint64, n int) uint64 {
	w = w & (0x0f * ones) << (64 - 8*uint(n))
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

var powersOfTen = [8]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7}

// smallInteger reads a plain integer of up to 15 digits.
func smallInteger(data []byte, i int) (int64, int) {
	sign := int64(1)
	if data[i] == '-' {
		sign = -1
		i++
	}
	w := word(data, i)
	n := firstMarked(notDigits(w))
	if n == 0 || byte(w) == '0' && n > 1 {
		return 0, failed
	}
	value := eightDigits(w, n)
	if i += n; n == 8 {
		w = word(data, i)
		if n = firstMarked(notDigits(w)); n == 8 {
			return 0, failed
		}
		value = value*powersOfTen[n&7] + eightDigits(w, n)
		i += n
	}
	if c := data[i]; c == '.' || c|0x20 == 'e' {
		return 0, failed
	}
	return sign * int64(value), i
}

// smallFraction reads a number with a point and up to 15 digits. A double holds those digits and the power of ten
// exactly, so their quotient is rounded correctly.
func smallFraction(data []byte, i int) (float64, int) {
	sign := 1.0
	if data[i] == '-' {
		sign = -1
		i++
	}
	w := word(data, i)
	n := firstMarked(notDigits(w))
	if n == 0 || byte(w) == '0' && n > 1 || data[i+n] != '.' {
		return 0, failed
	}
	digits, scale := eightDigits(w, n), 1.0
	for i += n + 1; isDigit(data[i]) && n < 15; i, n = i+1, n+1 {
		digits, scale = digits*10+uint64(data[i]-'0'), scale*10
	}
	if c := data[i]; scale == 1 || isDigit(c) || c|0x20 == 'e' {
		return 0, failed
	}
	return sign * float64(digits) / scale, i
}
