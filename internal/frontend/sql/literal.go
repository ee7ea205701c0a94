package sql

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

var literalKinds = map[string]unresolved.LiteralKind{
	"DATE": unresolved.Date, "TIMESTAMP": unresolved.Timestamp, "TIMESTAMP_LTZ": unresolved.Timestamp, "TIMESTAMP_NTZ": unresolved.TimestampNTZ,
}

// literal returns nil if the next tokens are not one.
func (p *parser) literal() unresolved.Expr {
	first := p.next
	literal := p.plainLiteral()
	var references []string
	for _, t := range p.tokens[first:p.next] {
		references = append(references, t.secrets...)
	}
	switch literal := literal.(type) {
	case *unresolved.Constant:
		literal.Secret = strings.Join(references, "")
	case *unresolved.Literal:
		literal.Secret = strings.Join(references, "")
	}
	return literal
}

func (p *parser) plainLiteral() unresolved.Expr {
	at, first := p.at(), p.peek()
	switch {
	case first.kind == numberToken:
		return number(at, p.take().text)
	case first.kind == stringToken:
		return &unresolved.Constant{At: at, Type: types.String, Value: p.text()}
	case p.maybe("NULL"):
		return &unresolved.Constant{At: at, Type: types.Null, Value: nil}
	case p.isAny("TRUE", "FALSE"):
		return &unresolved.Constant{At: at, Type: types.Boolean, Value: p.take().is("TRUE")}
	case p.is("INTERVAL") && (p.ahead(1).kind == stringToken || p.hasUnitAfterAmount(1)):
		p.next++
		return p.interval(at)
	case first.kind != wordToken || p.ahead(1).kind != stringToken:
		return nil
	case literalKinds[first.upper] != "":
		p.next++
		return &unresolved.Literal{At: at, Kind: literalKinds[first.upper], Text: p.text()}
	case p.maybe("X"):
		digits := p.text()
		value, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		if err != nil {
			fail(at, "INVALID_TYPED_LITERAL", "a binary literal takes hexadecimal digits only")
		}
		return &unresolved.Constant{At: at, Type: types.Binary, Value: value}
	case !p.is("CASE") && !p.startsClause():
		panic(fault.Script("UNSUPPORTED_TYPED_LITERAL", "there are no literals of the type %s", p.describeToken(first)).
			At(at.Pos).WithHint("Use DATE, TIMESTAMP, TIMESTAMP_NTZ, INTERVAL or X. An alias takes backquotes or none."))
	default:
		return nil
	}
}

func number(at unresolved.At, text string) unresolved.Expr {
	text = strings.ToUpper(text)
	digits := strings.TrimRight(text, "YSLFBD")
	suffix := text[len(digits):]
	t, value, err := numberValue(digits, suffix)
	if t == nil {
		return &unresolved.Literal{At: at, Kind: unresolved.Decimal, Text: digits}
	}
	if err != nil {
		fail(at, "INVALID_NUMERIC_LITERAL_RANGE", "the number is outside the range of %s", t.SQL())
	}
	return &unresolved.Constant{At: at, Type: t, Value: value}
}

// numberValue returns no type for a decimal.
func numberValue(digits, suffix string) (*types.Type, any, error) {
	switch {
	case suffix == "Y":
		n, err := strconv.ParseInt(digits, 10, 8)
		return types.TinyInt, int8(n), err
	case suffix == "S":
		n, err := strconv.ParseInt(digits, 10, 16)
		return types.SmallInt, int16(n), err
	case suffix == "F":
		x, err := strconv.ParseFloat(digits, 32)
		return types.Float, float32(x), err
	case suffix == "D" || suffix == "" && strings.Contains(digits, "E"):
		x, err := strconv.ParseFloat(digits, 64)
		return types.Double, x, err
	}
	switch n, err := strconv.ParseInt(digits, 10, 64); {
	case suffix == "" && err == nil && n == int64(int32(n)):
		return types.Int, int32(n), nil
	case suffix == "" && err == nil || suffix == "L":
		return types.BigInt, n, err
	default:
		return nil, nil, nil
	}
}

// hasUnitAfterAmount reports whether `[sign] amount unit` begins n tokens ahead.
func (p *parser) hasUnitAfterAmount(n int) bool {
	if p.ahead(n).is("-") || p.ahead(n).is("+") {
		n++
	}
	if kind := p.ahead(n).kind; kind != numberToken && kind != stringToken {
		return false
	}
	unit := strings.TrimSuffix(p.ahead(n+1).upper, "S")
	isField := types.IsUnit(unit)
	return isField || unit == "WEEK" || unit == "MILLISECOND" || unit == "MICROSECOND" || unit == "NANOSECOND"
}

// interval reads `'1 day'`, `1 DAY 2 HOURS` or `'1 02' DAY TO HOUR`.
func (p *parser) interval(at unresolved.At) unresolved.Expr {
	literal := &unresolved.Literal{At: at, Kind: unresolved.Interval}
	if !p.hasUnitAfterAmount(0) {
		literal.Text = p.text()
		return literal
	}
	var parts []string
	for p.hasUnitAfterAmount(0) {
		amount := p.intervalAmount()
		if parts == nil && p.ahead(1).is("TO") {
			literal.Text, literal.Interval = amount, p.intervalType()
			return literal
		}
		if strings.ContainsFunc(amount, func(r rune) bool { return r > '9' }) {
			fail(at, "INVALID_INTERVAL_FORMAT", "only a number can stand before the unit of an interval")
		}
		parts = append(parts, amount, p.take().upper)
	}
	literal.Text = strings.Join(parts, " ")
	return literal
}

func (p *parser) intervalAmount() string {
	negative := p.is("-")
	p.skipAny("-", "+")
	amount := strings.TrimSpace(p.take().text)
	if !negative {
		return amount
	}
	if positive, wasNegative := strings.CutPrefix(amount, "-"); wasNegative {
		return positive
	}
	return "-" + strings.TrimPrefix(amount, "+")
}
