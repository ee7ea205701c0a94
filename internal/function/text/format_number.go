package text

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("format_number", "x, places", "The number with commas, rounded half to even. places may be a pattern such as '#,##0.00'.",
			bindFormatNumber, expr.MayBeNull),
	)
}

// digits is a number without its sign, as decimal digits.
type digits struct {
	text  []byte
	point int // how many digits stand before the point
}

// parse reads plain digits, perhaps with a sign and a point, in place.
func (d *digits) parse(text []byte) (negative bool) {
	if negative = text[0] == '-'; negative {
		text = append(text[:0], text[1:]...)
	}
	if d.text, d.point = text, bytes.IndexByte(text, '.'); d.point < 0 {
		d.point = len(text)
	} else {
		d.text = append(text[:d.point], text[d.point+1:]...)
	}
	return negative
}

// round leaves exactly the given places after the point. A tie goes to the even digit or else up.
func (d *digits) round(places int, toEven bool) {
	end := d.point + places
	for len(d.text) <= end {
		d.text = append(d.text, '0')
	}
	dropped := bytes.TrimRight(d.text[end:], "0")
	up := len(dropped) > 0 && dropped[0] >= '5'
	if toEven && string(dropped) == "5" {
		up = d.text[end-1]&1 == 1
	}
	d.text = d.text[:end]
	for i := end - 1; i >= 0 && up; i-- {
		if up = d.text[i] == '9'; up {
			d.text[i] = '0'
		} else {
			d.text[i]++
		}
	}
	if up {
		d.text, d.point = append(d.text, '0'), d.point+1
		d.text[0] = '1'
	}
}

// appendWhole appends at least the given number of digits before the point, in groups if group is positive.
func (d *digits) appendWhole(dst []byte, least, group int) []byte {
	whole := bytes.TrimLeft(d.text[:d.point], "0")
	for left := max(len(whole), least); left > 0; left-- {
		if left > len(whole) {
			dst = append(dst, '0')
		} else {
			dst = append(dst, whole[len(whole)-left])
		}
		if group > 0 && left > 1 && (left-1)%group == 0 {
			dst = append(dst, ',')
		}
	}
	return dst
}

// numberFormat is a pattern of Java's DecimalFormat, without an exponent.
type numberFormat struct {
	prefixes, suffixes      [2]string // for positive and negative numbers
	leastWhole, group       int
	leastPlaces, mostPlaces int
	percent, alwaysPoint    bool
}

var errNumberFormat = expr.NewProblem("INVALID_FORMAT", "the pattern is malformed, or has an exponent or quotes, which are not supported")

// longestFraction is where Java stops writing a fraction.
const longestFraction = 340

func parseNumberFormat(pattern string) (numberFormat, error) {
	if pattern == "" {
		pattern = "#,##0"
	}
	split := func(s string) (prefix, number, suffix string) {
		number = strings.TrimLeftFunc(s, func(r rune) bool { return !strings.ContainsRune("#0,.", r) })
		suffix = strings.TrimLeft(number, "#0,.")
		return s[:len(s)-len(number)], number[:len(number)-len(suffix)], suffix
	}
	positive, negative, _ := strings.Cut(pattern, ";")
	prefix, number, suffix := split(positive)
	whole, fraction, pointed := strings.Cut(number, ".")
	nf := numberFormat{
		prefixes: [2]string{prefix, "-" + prefix}, suffixes: [2]string{suffix, suffix},
		leastWhole: strings.Count(whole, "0"), leastPlaces: strings.Count(fraction, "0"), mostPlaces: len(fraction),
		percent: strings.Contains(prefix+suffix, "%"), alwaysPoint: pointed && fraction == "",
	}
	if negative != "" && negative != positive {
		nf.prefixes[1], _, nf.suffixes[1] = split(negative)
	}
	if comma := strings.LastIndexByte(whole, ','); comma >= 0 {
		nf.group = len(whole) - comma - 1
	}
	if pointed && !strings.Contains(number, "0") { // the # next to the point then counts as 0
		if nf.leastWhole = min(len(whole), 1); whole == "" {
			nf.leastPlaces = min(len(fraction), 1)
		}
	}
	malformed := strings.ContainsAny(fraction, ".,") || strings.Contains(fraction, "#0") || strings.HasSuffix(whole, ",") ||
		strings.Contains(strings.ReplaceAll(whole, ",", ""), "0#") || strings.ContainsAny(suffix, "#0")
	return nf, expr.Unless(!malformed && !strings.Contains(pattern, "'"), errNumberFormat)
}

func (nf *numberFormat) append(dst []byte, d *digits, negative bool) []byte {
	sign := 0
	if negative {
		sign = 1
	}
	dst = append(dst, nf.prefixes[sign]...)
	if d == nil {
		return append(append(dst, "∞"...), nf.suffixes[sign]...)
	}
	d.round(nf.mostPlaces, true)
	fraction, start := d.text[d.point:], len(dst)
	fraction = fraction[:max(len(bytes.TrimRight(fraction, "0")), nf.leastPlaces)]
	if dst = d.appendWhole(dst, nf.leastWhole, nf.group); len(dst) == start && len(fraction) == 0 {
		dst = append(dst, '0')
	}
	if len(fraction) > 0 || nf.alwaysPoint {
		dst = append(append(dst, '.'), fraction...)
	}
	return append(dst, nf.suffixes[sign]...)
}

func (nf *numberFormat) appendFloat(dst []byte, d *digits, x float64) []byte {
	if nf.percent {
		x *= 100
	}
	if expr.IsNaN(x) {
		return append(dst, "NaN"...)
	} else if !expr.IsFinite(x) {
		return nf.append(dst, nil, x < 0)
	}
	// Java writes the shortest digits, but rounds them by the exact value.
	if d.parse(strconv.AppendFloat(d.text[:0], x, 'f', -1, 64)); len(d.text)-d.point > nf.mostPlaces {
		d.parse(strconv.AppendFloat(d.text[:0], x, 'f', nf.mostPlaces, 64))
	}
	return nf.append(dst, d, math.Signbit(x))
}

func bindFormatNumber(c *expr.Call) *expr.Expr {
	t := types.Double
	if given := c.Args[0].Type; expr.IsExact(given) {
		t = expr.AsDecimal(given)
	} else if !given.IsFloating() && given.Kind != types.KindNull {
		return c.WrongType(0, "a number")
	}
	if c.Args[0] = c.Cast(c.Args[0], t); c.Args[1].Type.Kind != types.KindString {
		c.WantExactly(1, types.Int)
	}
	return c.Strict(types.String, func(f *expr.Frame) error {
		var d digits
		formatAt := func(i int) (numberFormat, error) {
			places := min(int(vec.Values[int32](f.Args[1])[i]), longestFraction)
			return numberFormat{prefixes: [2]string{1: "-"}, leastWhole: 1, group: 3, leastPlaces: places, mostPlaces: places},
				expr.Unless(places >= 0, expr.ErrNull)
		}
		if f.Args[1].Type.IsBytes() {
			formatAt = expr.Remembering(f.Args[1], parseNumberFormat)
		}
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			nf, err := formatAt(i)
			if err != nil {
				return dst, err
			} else if t.Kind == types.KindDouble {
				return nf.appendFloat(dst, &d, vec.Values[float64](f.Args[0])[i]), nil
			}
			negative := d.parse(decimal.Append(d.text[:0], vec.Values[decimal.Num](f.Args[0])[i], t.Scale))
			if nf.percent {
				d.text, d.point = append(d.text, "00"...), d.point+2
			}
			return nf.append(dst, &d, negative), nil
		})
	})
}
