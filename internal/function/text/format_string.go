package text

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("format_string printf", "format[, x, ...]", "The arguments in a Java format with %s, %d, %f, %e, %g, %x, %o, %c and %b.",
			bindFormatString, expr.NullIfFirst),
	)
}

// directive is a piece of a format: some text, and then a value unless verb is 0.
type directive struct {
	before           string
	arg              int // from 1
	flags            string
	width, precision int // -1 if not given
	verb             byte
	upper            bool
}

var (
	directiveSyntax = regexp.MustCompile(`^(?:(\d{1,7})\$)?([-#+ 0,(<]*)(\d{1,7})?(?:\.(\d{1,7}))?([sSdfeEgGxXocCbBn%])`)

	errDirective  = expr.NewProblem("INVALID_FORMAT", "the format has a % that is malformed or not supported; write %% for the character")
	errArgument   = expr.NewProblem("INVALID_FORMAT", "the format needs more arguments")
	errFormatType = expr.NewProblem("INVALID_FORMAT", "the format does not fit an argument's type; %s fits any")
	errZeroIndex  = expr.NewProblem("INVALID_PARAMETER_VALUE.ZERO_INDEX", "the first argument of a format is 1$, not 0$")
)

func parseFormat(format string) ([]directive, error) {
	var all []directive
	number := func(digits string) int {
		if n, err := strconv.Atoi(digits); err == nil {
			return n
		}
		return -1
	}
	for next, last := 1, 0; ; {
		before, rest, found := strings.Cut(format, "%")
		if !found {
			return append(all, directive{before: before}), nil
		}
		parts := directiveSyntax.FindStringSubmatch(rest)
		if parts == nil {
			return nil, errDirective
		}
		format = rest[len(parts[0]):]
		verb := parts[5][0]
		d := directive{before, number(parts[1]), parts[2], number(parts[3]), number(parts[4]), verb | 0x20, verb < 'a'}
		switch {
		case verb == '%' || verb == 'n':
			all = append(all, directive{before: before + map[byte]string{'%': "%", 'n': "\n"}[verb]})
			continue
		case d.arg == 0:
			return nil, errZeroIndex
		case d.width < 0 && strings.ContainsAny(d.flags, "-0") || d.precision >= 0 && strings.ContainsAny(parts[5], "dxXocC"):
			return nil, errDirective
		case d.has('<'):
			d.arg = last
		case d.arg < 0:
			d.arg, next = next, next+1
		}
		all, last = append(all, d), d.arg
	}
}

func (d *directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func bindFormatString(c *expr.Call) *expr.Expr {
	c.WantAt(0, types.String)
	return c.Lenient(types.String, func(f *expr.Frame) error {
		f.Out.Nulls.Or(f.Args[0].Nulls)
		formatAt, p := expr.Remembering(f.Args[0], parseFormat), printer{f: f}
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			directives, err := formatAt(i)
			for k := 0; k < len(directives) && err == nil; k++ {
				if dst = append(dst, directives[k].before...); directives[k].verb != 0 {
					dst, err = p.append(dst, &directives[k], i)
				}
			}
			return dst, err
		})
	})
}

// printer writes the values of one chunk.
type printer struct {
	f      *expr.Frame
	value  []byte
	digits digits
}

func (p *printer) append(dst []byte, d *directive, i int) ([]byte, error) {
	if d.arg < 1 || d.arg >= len(p.f.Args) {
		return dst, errArgument
	}
	var err error
	if p.value, err = p.spell(p.value[:0], d, p.f.Args[d.arg], i); err != nil {
		return dst, err
	}
	if d.upper {
		p.value = append(p.value[:0], bytes.ToUpper(p.value)...)
	}
	missing := max(d.width-countUTF16(asText(p.value)), 0)
	if err = p.f.RoomForText(dst, int64(len(p.value)+missing)); err != nil {
		return dst, err
	} else if d.has('-') {
		return appendRepeated(append(dst, p.value...), " ", missing), nil
	}
	return append(appendRepeated(dst, " ", missing), p.value...), nil
}

// storedInteger returns the value of an integer, or the number as which a date, a time or an interval is kept.
func storedInteger(v *vec.Vector, i int) (n int64, ok bool) {
	if t := v.Type; !t.IsIntegral() && !expr.IsDatetime(t) && !t.IsInterval() {
		return 0, false
	}
	switch v.Type.Width() {
	case 1:
		return int64(vec.Values[int8](v)[i]), true
	case 2:
		return int64(vec.Values[int16](v)[i]), true
	case 4:
		return int64(vec.Values[int32](v)[i]), true
	default:
		return vec.Values[int64](v)[i], true
	}
}

func (p *printer) spell(dst []byte, d *directive, v *vec.Vector, i int) ([]byte, error) {
	n, isInteger := storedInteger(v, i)
	switch {
	case d.verb == 'b':
		dst = strconv.AppendBool(dst, !v.IsNull(i) && (v.Type.Kind != types.KindBoolean || expr.IsTrue(v, i)))
	case v.IsNull(i) || d.verb == 's' && !isInteger:
		dst = text.Append(dst, v, i, p.f.Site.Location)
	case d.verb == 's':
		dst = strconv.AppendInt(dst, n, 10)
	case d.verb == 'c' && isInteger && v.Type.Width() < 8:
		return utf8.AppendRune(dst, rune(n)), nil
	case d.verb == 'd' && isInteger:
		negative := p.digits.parse(strconv.AppendInt(p.digits.text[:0], n, 10))
		return d.signed(d.appendFixed(dst, &p.digits, 0), negative, true), nil
	case (d.verb == 'x' || d.verb == 'o') && isInteger:
		return d.appendUnsigned(dst, uint64(n)&(math.MaxUint64>>(64-8*v.Type.Width()))), nil
	case strings.IndexByte("feg", d.verb) >= 0 && v.Type.IsNumeric() && !isInteger:
		return p.appendFraction(dst, d, v, i), nil
	default:
		return dst, errFormatType
	}
	if d.precision >= 0 {
		dst = dst[:skipUTF16(asText(dst), d.precision)]
	}
	return dst, nil
}

func (d *directive) appendUnsigned(dst []byte, n uint64) []byte {
	base, prefix := 16, "0x"
	if d.verb == 'o' {
		base, prefix = 8, "0"
	}
	if d.has('#') {
		dst = append(dst, prefix...)
	}
	return d.zeroPadded(strconv.AppendUint(dst, n, base), len(dst))
}

func (d *directive) zeroPadded(number []byte, at int) []byte {
	if missing := d.width - len(number); missing > 0 && d.has('0') {
		number = appendRepeated(number, "0", missing)
		copy(number[at+missing:], number[at:])
		appendRepeated(number[:at], "0", missing)
	}
	return number
}

// signed puts the sign around a number, and pads it with zeros if it is finite.
func (d *directive) signed(number []byte, negative, finite bool) []byte {
	signs := 1
	switch {
	case negative && d.has('('):
		number = append(slices.Insert(number, 0, '('), ')')
	case negative:
		number = slices.Insert(number, 0, '-')
	case d.has('+'):
		number = slices.Insert(number, 0, '+')
	case d.has(' '):
		number = slices.Insert(number, 0, ' ')
	default:
		signs = 0
	}
	if !finite {
		return number
	}
	return d.zeroPadded(number, signs)
}

func (d *directive) appendFixed(dst []byte, n *digits, places int) []byte {
	group := 0
	if d.has(',') {
		group = 3
	}
	n.round(places, false)
	if dst = n.appendWhole(dst, 1, group); places > 0 || d.has('#') {
		dst = append(append(dst, '.'), n.text[n.point:]...)
	}
	return dst
}

// appendFraction rounds the shortest digits half up, as Java does.
func (p *printer) appendFraction(dst []byte, d *directive, v *vec.Vector, i int) []byte {
	n, places := &p.digits, d.precision
	if places < 0 {
		places = 6
	}
	var negative bool
	if v.Type.Kind == types.KindDecimal {
		negative = n.parse(decimal.Append(n.text[:0], vec.Values[decimal.Num](v)[i], v.Type.Scale))
	} else if x := expr.FloatAt(v, i); expr.IsNaN(x) {
		return append(dst, "NaN"...)
	} else if !expr.IsFinite(x) {
		return d.signed(append(dst, "Infinity"...), x < 0, false)
	} else {
		negative = n.parse(strconv.AppendFloat(n.text[:0], x, 'f', -1, 64))
	}
	if d.verb == 'f' {
		return d.signed(d.appendFixed(dst, n, places), negative, true)
	}
	if d.verb == 'g' {
		places = max(places-1, 0)
	}
	exponent := n.normalize(places)
	if d.verb == 'g' && -4 <= exponent && exponent <= places {
		n.text, n.point = slices.Insert(n.text, 0, '0', '0', '0', '0'), 5+exponent
		return d.signed(d.appendFixed(dst, n, places-exponent), negative, true)
	}
	dst = append(d.appendFixed(dst, n, places), 'e', '+')
	if exponent < 0 {
		dst[len(dst)-1], exponent = '-', -exponent
	}
	if exponent < 10 {
		dst = append(dst, '0')
	}
	return d.signed(strconv.AppendInt(dst, int64(exponent), 10), negative, true)
}

// normalize leaves one digit before the point and the given places after it, and returns the power of ten.
func (d *digits) normalize(places int) (exponent int) {
	if significant := bytes.TrimLeft(d.text, "0"); len(significant) > 0 {
		exponent = d.point - (len(d.text) - len(significant)) - 1
		d.text = append(d.text[:0], significant...)
	}
	d.point = 1
	d.round(places, false)
	exponent += d.point - 1
	d.text, d.point = d.text[:places+1], 1
	return exponent
}
