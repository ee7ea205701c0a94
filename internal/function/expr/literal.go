package expr

import (
	"errors"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Number returns the decimal literal that has just the digits of its text: 2.50 is a DECIMAL(3,2).
func Number(digits string) (*Expr, error) {
	t, err := decimal.TypeOf(digits)
	if errors.Is(err, decimal.ErrRange) {
		return nil, fault.Script("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "%s has more than 38 digits", Shorten(digits)).
			WithHint("End it with D to make it a DOUBLE.")
	} else if err != nil {
		return nil, fault.Script("PARSE_SYNTAX_ERROR", "%s is not a number", Shorten(digits))
	}
	value, err := decimal.Parse(digits, t)
	return Literal(t, value), err
}

// TypedLiteral returns a literal such as DATE '2024-02-29'. The keyword, in any letter case, is DATE, TIMESTAMP,
// TIMESTAMP_NTZ or INTERVAL. An interval's text is numbers and units, as in '2 days 3 hours'.
func (env Env) TypedLiteral(keyword, spelled string) (*Expr, error) {
	var e *Expr
	switch keyword = strings.ToUpper(keyword); keyword {
	case "DATE":
		e = env.datetimeLiteral(types.Date, spelled)
	case "TIMESTAMP":
		e = env.datetimeLiteral(types.Timestamp, spelled)
	case "TIMESTAMP_NTZ":
		e = env.datetimeLiteral(types.TimestampNTZ, spelled)
	case "INTERVAL":
		if span, ok := datetime.ParseSpan(spelled); ok {
			return spanLiteral(span, spelled)
		}
		if strings.ContainsAny(spelled, "0123456789") {
			return nil, fault.Script("INVALID_INTERVAL_FORMAT", "%s is not a valid INTERVAL", Shorten(QuoteText(spelled))).
				WithHint("Write whole numbers and units, as in INTERVAL 1 DAY 12 HOURS. Only seconds may have a fraction.")
		}
	default:
		return nil, fault.Script("UNSUPPORTED_TYPED_LITERAL", "there are no literals of type %s", keyword).
			WithHint("Use DATE, TIMESTAMP, TIMESTAMP_NTZ or INTERVAL, or a CAST.")
	}
	if e == nil {
		return nil, fault.Script("INVALID_TYPED_LITERAL", "%s is not a valid %s", Shorten(QuoteText(spelled)), keyword)
	}
	return e, nil
}

// datetimeLiteral returns nil if the text is not valid.
func (env Env) datetimeLiteral(t *types.Type, spelled string) *Expr {
	if e, _ := env.Cast(TextLiteral(spelled), t); e.Op == OpLiteral || e.IsVolatile() {
		return e.declared(NeverNull, nil)
	}
	return nil
}

// specialDatetime returns what the word epoch, now, today, yesterday or tomorrow means as a t, or else nil.
func (env Env) specialDatetime(t *types.Type, word string) *Expr {
	c := &Call{Env: env}
	word = strings.ToLower(datetime.Trim(word))
	days, isDay := map[string]int32{"yesterday": -1, "today": 0, "tomorrow": 1}[word]
	switch {
	case isDay:
		return c.Cast(c.Call("date_add", c.Call("current_date"), IntLiteral(days)), t)
	case word == "now":
		return c.Cast(c.Call("now"), t)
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
		return nil, fault.Script("INVALID_INTERVAL_FORMAT", "%s mixes months or years with smaller units", QuoteText(spelled)).
			WithHint("Add two intervals, as in ts + INTERVAL 1 MONTH + INTERVAL 2 DAYS.")
	}
}

// IntervalLiteral returns INTERVAL 'spelled' from TO to, such as INTERVAL '1 02:03' DAY TO MINUTE.
func IntervalLiteral(spelled string, from, to types.Unit) (*Expr, error) {
	t := types.Interval(from, to)
	e, _ := Env{}.Cast(TextLiteral(spelled), t)
	if e.Op != OpLiteral {
		example := datetime.AppendInterval(nil, datetime.UnitSize(from), t)
		return nil, fault.Script("INVALID_INTERVAL_FORMAT", "%s is not a valid %s", Shorten(QuoteText(spelled)), t.SQL()).
			WithHint("Write it as in %s.", example)
	}
	return e.declared(NeverNull, nil), nil
}
