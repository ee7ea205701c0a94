package text

import (
	"bytes"
	"slices"
	"strings"

	"regexp"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("to_number", "text, format", "The decimal that a text spells in a format such as '$9,999.99' or '000PR'.", bindToNumber),
		expr.Func("try_to_number", "text, format", "to_number, or NULL if the text does not fit.", expr.Trying(bindToNumber), expr.MayBeNull),
		expr.Func("to_char to_varchar", "x, format",
			"A number in a format of to_number, a time as by date_format, or a binary in 'hex', 'base64' or 'utf-8'.", bindToChar),
	)
}

// picture is the format of to_number and to_char. A 0 or 9 is a digit, and a run that starts with 0 has to be filled.
type picture struct {
	before, after string   // the sign: S, MI, PR (only after) or nothing
	groups        []string // of digits before the point
	whole, scale  int
	dollar, point bool
}

var pictureSyntax = regexp.MustCompile(`^(MI|S)?(\$)?([09]+(?:[,G][09]+)*)?([.D][09]*)?(PR|MI|S)?$`)

// wantPicture reads argument 1. It returns nil if that is NULL or wrong.
func wantPicture(c *expr.Call) *picture {
	c.WantAt(1, types.String)
	text, given := expr.ConstantArg[string](c, 1)
	if !given {
		return nil
	}
	if m := pictureSyntax.FindStringSubmatch(strings.ToUpper(text)); m != nil && (m[1] == "" || m[1] != m[5]) {
		p := &picture{before: m[1], dollar: m[2] != "", point: m[4] != "", scale: max(len(m[4])-1, 0), after: m[5]}
		p.groups = strings.FieldsFunc(m[3], func(r rune) bool { return r == ',' || r == 'G' })
		if p.whole = len(strings.Join(p.groups, "")); p.whole+p.scale > 0 && p.whole+p.scale <= longestFraction {
			return p
		}
	}
	c.Fail(fault.Script("INVALID_FORMAT", "%s is not a format of numbers", expr.Shorten(expr.QuoteText(text))).
		WithHint("Write [MI or S][$]digits[.digits][PR, MI or S], where a digit is 0 or 9, and commas may part those before the point."))
	return nil
}

var errPicture = expr.NewProblem("INVALID_FORMAT.MISMATCH_INPUT", "the text does not fit the format")

func bindToNumber(c *expr.Call) *expr.Expr {
	p := wantPicture(c.Want(types.String))
	if p == nil {
		return expr.Null(types.Decimal(10, 0))
	} else if p.whole+p.scale > types.MaxPrecision {
		return c.Fail(fault.Script("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "the format of %s has more than 38 digits", c))
	}
	t := types.Decimal(p.whole+p.scale, p.scale)
	return c.Strict(t, expr.Try1(func(s string) (decimal.Num, error) {
		var buffer [48]byte
		digits, negative, ok := p.parse(append(buffer[:0], '0'), s)
		n, err := decimal.Parse(asText(digits), t)
		if negative {
			n = n.Negate()
		}
		return n, expr.Unless(ok && err == nil && strings.ContainsAny(s, "0123456789"), errPicture)
	}))
}

// parse appends the plain digits and point of s to dst.
func (p *picture) parse(dst []byte, s string) (_ []byte, negative, ok bool) {
	take := func(prefix string) (found bool) {
		s, found = strings.CutPrefix(s, prefix)
		return found
	}
	sign := func(kind string) {
		if kind == "MI" || kind == "S" && !take("+") {
			negative = negative != take("-")
		}
	}
	// digits returns the size of each group.
	digits := func(sizes []int) []int {
		for sizes = append(sizes, 0); s != "" && (s[0]-'0' <= 9 || s[0] == ',' || s[0] <= ' '); s = s[1:] {
			if s[0] == ',' {
				sizes = append(sizes, 0)
			} else if s[0] > ' ' {
				dst = append(dst, s[0])
				sizes[len(sizes)-1]++
			}
		}
		return sizes
	}
	bracketed := p.after == "PR" && take("<")
	sign(p.before)
	if ok = !p.dollar || take("$"); p.whole > 0 {
		sizes := digits(make([]int, 0, 16))
		ok = ok && len(sizes) <= len(p.groups)
		for i, group := range p.groups {
			size := 0
			if at := i + len(sizes) - len(p.groups); at >= 0 {
				size = sizes[at]
			}
			ok = ok && (size == len(group) || size < len(group) && group[0] == '9')
		}
	}
	if p.point && take(".") && p.scale > 0 {
		dst = append(dst, '.')
		sizes := digits(make([]int, 0, 1))
		ok = ok && len(sizes) == 1 && sizes[0] <= p.scale
	}
	if sign(p.after); bracketed {
		ok, negative = ok && take(">"), !negative
	}
	return dst, negative, ok && s == ""
}

func bindToChar(c *expr.Call) *expr.Expr {
	switch t := c.Args[0].Type; {
	case expr.IsDatetime(t):
		return c.Call("date_format", c.Args...)
	case t.Kind == types.KindBinary:
		name, _ := expr.ConstantArg[string](c.Want(nil, types.String), 1)
		switch name = strings.ToLower(strings.TrimSpace(name)); name {
		case "hex", "base64":
			return c.Call(name, c.Args[0])
		case "utf-8":
			return c.Call("decode", c.Args...)
		}
		return c.Fail(fault.Script("INVALID_PARAMETER_VALUE.BINARY_FORMAT", "%s needs the format 'hex', 'base64' or 'utf-8'", c))
	}
	t, p := c.WantAt(0, expr.DecimalFor(c.Args[0].Type)), wantPicture(c)
	if p == nil {
		return expr.Null(types.String)
	}
	return c.Strict(types.String, expr.Text1(func(dst []byte, n decimal.Num) ([]byte, error) {
		var buffer [48]byte
		whole, fraction, _ := bytes.Cut(decimal.Append(buffer[:0], n.Abs(), t.Scale), []byte("."))
		return append(dst, p.format(dst[len(dst):], bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0"), n.Sign() < 0)...), nil
	}))
}

// format fills an empty buffer. A number that does not fit has # for every digit.
func (p *picture) format(out, whole, fraction []byte, negative bool) []byte {
	if len(whole) > p.whole || len(fraction) > p.scale {
		whole, fraction = bytes.Repeat([]byte("#"), p.whole), bytes.Repeat([]byte("#"), p.scale)
	}
	// A sign moves up to the digits, past the spaces that stand for missing ones.
	space := func() { out = slices.Insert(out, len(bytes.TrimRight(out, "<-+")), ' ') }
	dropLonePoint := func() {
		if kept := bytes.TrimRight(out, " "); bytes.HasSuffix(kept, []byte(".")) {
			out[len(kept)-1] = ' '
		}
	}
	sign := func(kind string) {
		mark := byte('-')
		switch {
		case kind == "":
			return
		case kind == "MI" && !negative:
			out = append(out, ' ')
			return
		case kind == "PR" && !negative:
			out = append(out, "  "...)
			return
		case kind == "PR":
			mark = '>'
		case !negative:
			mark = '+'
		}
		dropLonePoint()
		out = slices.Insert(out, len(bytes.TrimRight(out, " ")), mark)
	}
	if negative && p.after == "PR" {
		out = append(out, '<')
	}
	if sign(p.before); p.dollar {
		out = append(out, '$')
	}
	at := len(whole) - p.whole
	for i, group := range p.groups {
		if i > 0 && out[len(out)-1]-'0' <= 9 {
			out = append(out, ',')
		} else if i > 0 {
			space()
		}
		for range len(group) {
			if at++; at > 0 {
				out = append(out, whole[at-1])
			} else if group[0] == '0' {
				out = append(out, '0')
			} else {
				space()
			}
		}
	}
	if p.point {
		if bytes.HasSuffix(out, []byte(" ")) {
			out[len(out)-1] = '0'
		}
		out = appendRepeated(append(append(out, '.'), fraction...), "0", p.scale-len(fraction))
	}
	sign(p.after)
	if dropLonePoint(); string(out) == "+" || string(out) == "-" {
		return append(out[:0], '0')
	}
	return out
}
