package json

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// The functions here are short cuts for the values that most data is made of. For any other value, a bad one included,
// they change nothing and return failed, and the general code takes over.

// readPlain appends the value at i to v, if that is of n's type.
func (d *Decoder) readPlain(n *node, v *vec.Vector, i int) int {
	data := d.data
	if byteAt(data, i) == '"' {
		quote := d.plainRun(i + 1)
		switch {
		case byteAt(data, quote) != '"':
			return failed
		case n.plain == types.KindString:
			appendPadded(v, data, i+1, quote)
		case n.plain != types.KindTimestamp && n.plain != types.KindTimestampNTZ && n.plain != types.KindDate || !d.readTime(n, v, data[i+1:quote]):
			return failed
		}
		return quote + 1
	}
	if n.plain == types.KindDouble {
		f, end := smallFraction(data, i)
		if end != failed {
			vec.Append(v, f)
		}
		return end
	}
	if n.plain != types.KindBigInt && n.plain != types.KindInt {
		return failed
	}
	switch number, end := smallInteger(data, i); {
	case end == failed:
	case n.plain == types.KindBigInt:
		vec.Append(v, number)
		return end
	case number == int64(int32(number)):
		vec.Append(v, int32(number))
		return end
	}
	return failed
}

// plainKey appends the key of a map at i to a column of strings, and returns the start of its value.
func (d *Decoder) plainKey(keys *vec.Vector, i int) int {
	if byteAt(d.data, i) != '"' || !keys.Type.IsBytes() {
		return failed
	}
	quote := d.plainRun(i + 1)
	if uint16(word(d.data, quote)) != '"'|':'<<8 {
		return failed
	}
	appendPadded(keys, d.data, i+1, quote)
	return d.space(quote + 2)
}

// appendPadded appends a part of a lexer's data. A short one is copied in whole blocks, which costs less than a call.
func appendPadded(v *vec.Vector, data []byte, from, to int) {
	end := len(v.Data)
	if to-from > padding || cap(v.Data)-end < padding || end > vec.MaxBytes-padding {
		v.AppendBytes(data[from:to])
		return
	}
	out, in := v.Data[end:end+padding], data[from:from+padding]
	if vec.MoveBlock((*vec.Block)(out), (*vec.Block)(in)); to-from > vec.CopyBlock {
		vec.MoveBlock((*vec.Block)(out[vec.CopyBlock:]), (*vec.Block)(in[vec.CopyBlock:]))
	}
	v.Data, v.Offsets = v.Data[:end+to-from], append(v.Offsets, int32(end+to-from))
	v.Len++
}

// The last four bytes of each literal.
const (
	nullWord  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	falseWord = 'a' | 'l'<<8 | 's'<<16 | 'e'<<24
)

// skipPlain checks the value at i and steps over it. It takes at most one space after a comma or a colon, and no other.
func (l *lexer) skipPlain(i int) int {
	data := l.data
	inObject := uint64(1) // a bit for each bracket that is open, below a leading 1
value:
	switch c := byteAt(data, i); {
	case c == '"':
		if quote := l.plainRun(i + 1); byteAt(data, quote) == '"' {
			i = quote + 1
		} else if i = l.skipString(i); i == failed {
			l.syntax = nil
			return failed
		}
	case c|0x20 == '{': // or '['
		if i++; byteAt(data, i) == c+2 {
			i++
			break
		}
		if inObject = inObject<<1 | uint64(c>>5&1); inObject>>32 != 0 || l.depth > format.MaxDepth-33 {
			return failed
		}
		goto item
	case isDigit(c) || c == '-':
		if i, _ = skipNumber(data, i); i == nowhere {
			return failed
		}
	case uint32(word(data, i)) == nullWord || uint32(word(data, i)) == trueWord:
		i += 4
	case c == 'f' && uint32(word(data, i+1)) == falseWord:
		i += 5
	default:
		return failed
	}
	for ; inObject > 1; i, inObject = i+1, inObject>>1 {
		if c := byteAt(data, i); c == ',' {
			if i++; byteAt(data, i) == ' ' {
				i++
			}
			goto item
		} else if c != ']'|byte(inObject&1)<<5 {
			return failed
		}
	}
	return i
item:
	if inObject&1 != 0 {
		if byteAt(data, i) != '"' {
			return failed
		}
		if i = l.plainRun(i + 1); uint16(word(data, i)) != '"'|':'<<8 {
			return failed
		}
		if i += 2; byteAt(data, i) == ' ' {
			i++
		}
	}
	goto value
}

// skipNumber steps over one, or else returns nowhere. It also returns the flag of the number's cell.
func skipNumber(data []byte, start int) (i int, flag uint32) {
	first := start
	if byteAt(data, first) == '-' {
		first, flag = first+1, odd
	}
	if i = endOfDigits(data, first); i == first || byteAt(data, first) == '0' && i > first+1 {
		return nowhere, 0
	}
	if byteAt(data, i) == '.' {
		first, flag = i+1, odd
		i = endOfDigits(data, first)
	}
	if i > first && byteAt(data, i)|0x20 == 'e' {
		if first, flag = i+1, odd; byteAt(data, first) == '+' || byteAt(data, first) == '-' {
			first++
		}
		i = endOfDigits(data, first)
	}
	if i == first || i-start > maxNumberLength {
		return nowhere, 0
	}
	return i, flag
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
