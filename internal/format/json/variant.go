package json

import (
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/variant"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// ParseVariant appends the VARIANT that a text spells, as parse_json does.
func (in *Inspector) ParseVariant(dst, text []byte) ([]byte, *format.RecordError) {
	in.dialect = dialect{}
	in.reset(text)
	if len(text) > variant.MaxBytes {
		return dst, format.TooLarge()
	}
	dst, _ = in.appendVariant(dst, in.space(0))
	return dst, in.syntax
}

// appendVariant appends the value at i as a VARIANT is stored, or nothing if it fails.
func (l *lexer) appendVariant(dst []byte, i int) ([]byte, int) {
	if l.variants == nil {
		l.variants = &variantBuilder{}
	}
	if i = l.buildVariant(l.variants, i); i == failed {
		l.variants.Reset()
		return dst, failed
	}
	return l.variants.Finish(dst), i
}

type variantBuilder struct {
	variant.Builder
	text []byte
}

func (l *lexer) buildVariant(b *variantBuilder, i int) int {
	switch c := l.data[i]; {
	case c == '[' || c == '{':
		start, more := b.Begin(), false
		for i, more = l.enter(i); more; i, more = l.advance(i, c+2) {
			if c == '[' {
				b.Element()
			} else if b.text, i = l.key(b.text[:0], i); i != failed {
				b.Key(format.View(b.text))
			} else {
				return failed
			}
			i = l.buildVariant(b, i)
		}
		if i != failed && !b.End(start, c == '{') {
			return l.fail("an object has a key twice, which a VARIANT cannot hold", "")
		}
		return i
	case l.isQuote(c):
		b.text, i = l.unquote(b.text[:0], i)
		b.Text(b.text)
		return i
	}
	end, kind := l.skip(i)
	switch {
	case end == failed:
	case kind == nullToken:
		b.Null()
	case kind == booleanToken:
		b.Bool(l.data[i] == 't')
	case kind == nonNumericToken:
		b.Double(nonNumeric(l.data[i:end]))
	default:
		b.number(format.View(l.data[i:end]), kind)
	}
	return end
}

// number adds an integer if it can, then a decimal if there is no exponent, and else a DOUBLE.
func (b *variantBuilder) number(s string, kind token) {
	if kind == integerToken {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			b.Int(n)
			return
		}
	}
	if format.IsNumber(s) {
		if t, err := decimal.TypeOf(s); err == nil {
			n, _ := decimal.Parse(s, t)
			b.Decimal(n, t.Scale)
			return
		}
	}
	x, _ := strconv.ParseFloat(s, 64) // past the range, it is an infinity
	b.Double(x)
}
