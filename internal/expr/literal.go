package expr

import (
	"encoding/hex"
	"errors"
	"math"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/text"
	"github.com/mbatch-engine/mbatch/internal/types"
)

var numberSuffixes = map[string]*types.Type{
	"Y": types.TinyInt, "S": types.SmallInt, "L": types.BigInt, "F": types.Float, "D": types.Double,
}

// Number returns the literal that a number's text spells, with its sign and any suffix: -7, 7L, 2.50, 2e3, 25BD.
func Number(spelled string) (*Expr, error) {
	digits := strings.TrimRight(strings.ToUpper(spelled), "YSLFDB")
	suffix := strings.ToUpper(spelled[len(digits):])
	t := numberSuffixes[suffix]
	if suffix == "" {
		if _, ok := text.ParseInt(digits, 32); ok {
			t = types.Int
		} else if _, ok := text.ParseInt(digits, 64); ok {
			t = types.BigInt
		} else if strings.Contains(digits, "E") {
			t = types.Double
		}
	}
	if t == nil {
		return decimalLiteral(digits)
	}
	value, err := caster{name: "cast"}.converter(types.String, t).one(digits)
	if f, _ := text.ParseFloat(digits, 8*t.Width()); err != nil || t.IsFloating() && math.IsInf(f, 0) {
		return nil, fault.Script("INVALID_NUMERIC_LITERAL_RANGE", "%s is out of the range of %s", shorten(spelled), t.SQL())
	}
	return Literal(t, value), nil
}

func decimalLiteral(digits string) (*Expr, error) {
	t, err := decimal.TypeOf(digits)
	if errors.Is(err, decimal.ErrRange) {
		return nil, fault.Script("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "%s has more than 38 digits", shorten(digits)).
			WithHint("End it with D to make it a DOUBLE.")
	} else if err != nil {
		return nil, fault.Script("PARSE_SYNTAX_ERROR", "%s is not a number", shorten(digits))
	}
	value, err := decimal.Parse(digits, t)
	return Literal(t, value), err
}

// TypedLiteral returns a literal such as DATE '2024-02-29'. The keyword, in any letter case, is DATE, TIMESTAMP,
// TIMESTAMP_LTZ, TIMESTAMP_NTZ, X or INTERVAL. An interval's text is numbers and units, as in '2 days 3 hours'.
func (env Env) TypedLiteral(keyword, spelled string) (*Expr, error) {
	var e *Expr
	switch keyword = strings.ToUpper(keyword); keyword {
	case "DATE":
		e = env.datetimeLiteral(types.Date, spelled)
	case "TIMESTAMP", "TIMESTAMP_LTZ":
		e = env.datetimeLiteral(types.Timestamp, spelled)
	case "TIMESTAMP_NTZ":
		e = env.datetimeLiteral(types.TimestampNTZ, spelled)
	case "X":
		if value, err := hex.DecodeString(strings.Repeat("0", len(spelled)%2) + spelled); err == nil {
			e = Literal(types.Binary, value)
		}
	case "INTERVAL":
		if span, ok := datetime.ParseSpan(spelled); ok {
			return spanLiteral(span, spelled)
		}
		if strings.ContainsAny(spelled, "0123456789") {
			return nil, fault.Script("INVALID_INTERVAL_FORMAT", "%s is not a valid INTERVAL", shorten(quote(spelled))).
				WithHint("Write whole numbers and units, as in INTERVAL 1 DAY 12 HOURS. Only seconds may have a fraction.")
		}
	default:
		return nil, fault.Script("UNSUPPORTED_TYPED_LITERAL", "there are no literals of type %s", keyword).
			WithHint("Use DATE, TIMESTAMP, TIMESTAMP_NTZ, INTERVAL or X, or a CAST.")
	}
	if e == nil {
		return nil, fault.Script("INVALID_TYPED_LITERAL", "%s is not a valid %s", shorten(quote(spelled)), keyword)
	}
	return e, nil
}

// datetimeLiteral returns nil if the text is not valid.
func (env Env) datetimeLiteral(t *types.Type, spelled string) *Expr {
	if e, _ := env.Cast(textLiteral(spelled), t); e.Op == OpLiteral || e.IsVolatile() {
		return e
	}
	return nil
}

// specialDatetime returns what the word epoch, now, today, yesterday or tomorrow means as a t, or else nil.
func (env Env) specialDatetime(t *types.Type, word string) *Expr {
	c := &call{env: env}
	word = strings.ToLower(datetime.Trim(word))
	days, isDay := map[string]int32{"yesterday": -1, "today": 0, "tomorrow": 1}[word]
	switch {
	case isDay:
		return c.cast(c.call("date_add", c.call("current_date"), intLiteral(days)), t)
	case word == "now":
		return c.cast(c.call("now"), t)
	case word == "epoch" && t.Kind == types.KindDate:
		return Literal(t, int32(0))
	case word == "epoch":
		return Literal(t, int64(0))
	default:
		return nil
	}
}

func spanLiteral(span datetime.Span, spelled string) (*Expr, error) {
	switch t := types.Interval(span.From, span.To); {
	case span.To <= types.Month:
		return Literal(t, span.Months), nil
	case span.From >= types.Day:
		return Literal(t, span.Micros), nil
	default:
		return nil, fault.Script("INVALID_INTERVAL_FORMAT", "%s mixes months or years with smaller units", quote(spelled)).
			WithHint("Add two intervals, as in ts + INTERVAL 1 MONTH + INTERVAL 2 DAYS.")
	}
}

// IntervalLiteral returns INTERVAL 'spelled' from TO to, such as INTERVAL '1 02:03' DAY TO MINUTE.
func IntervalLiteral(spelled string, from, to types.Unit) (*Expr, error) {
	t := types.Interval(from, to)
	value, err := caster{name: "cast"}.converter(types.String, t).one(spelled)
	if err != nil {
		example := datetime.AppendInterval(nil, datetime.UnitSize(from), t)
		return nil, fault.Script("INVALID_INTERVAL_FORMAT", "%s is not a valid %s", shorten(quote(spelled)), t.SQL()).
			WithHint("Write it as in %s.", example)
	}
	return Literal(t, value), nil
}
