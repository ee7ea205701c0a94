package json

import (
	"bytes"
	"math"
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// copyValue appends the value at i as Spark's functions give it back: with no spaces, with the fewest escapes,
// and with fractions as Java prints doubles.
func (l *lexer) copyValue(dst []byte, i int) ([]byte, int) {
	c := l.data[i]
	if c == '[' || c == '{' {
		return l.copyItems(dst, i)
	}
	if l.isQuote(c) {
		quoted, end := l.unquote(dst, i)
		return requote(quoted, len(dst), !l.plainPairs), end
	}
	end, kind := l.skip(i)
	if end == failed {
		return dst, failed
	}
	switch raw := l.data[i:end]; kind {
	case fractionToken:
		f, _ := strconv.ParseFloat(format.View(raw), 64)
		return appendFloat(dst, f, 64), end
	case nonNumericToken:
		return appendFloat(dst, nonNumeric(raw), 64), end
	case integerToken:
		digits := bytes.TrimLeft(raw, "-0")
		if len(digits) == 0 {
			return append(dst, '0'), end
		}
		if c == '-' {
			dst = append(dst, '-')
		}
		return append(dst, digits...), end
	default:
		return append(dst, raw...), end
	}
}

func (l *lexer) copyItems(dst []byte, i int) ([]byte, int) {
	dst = append(dst, l.data[i])
	closer, first, more := l.data[i]+2, len(dst), false
	for i, more = l.enter(i); more; i, more = l.advance(i, closer) {
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if at := len(dst); closer == '}' {
			if dst, i = l.key(dst, i); i == failed {
				return dst, failed
			}
			dst = append(requote(dst, at, !l.plainPairs), ':')
		}
		dst, i = l.copyValue(dst, i)
	}
	return append(dst, closer), i
}

// requote turns the text in dst from at on into a JSON string, as AppendQuoted does.
func requote(dst []byte, at int, pairs bool) []byte {
	end := len(dst)
	dst = AppendQuoted(dst, dst[at:], pairs)
	return append(dst[:at], dst[end:]...)
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(text.AppendFloat(append(dst, '"'), f, bits), '"')
	}
	return text.AppendFloat(dst, f, bits)
}
