package time

import (
	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("datetime",
		expr.Func("date_format", "timestamp, pattern", "The timestamp as text, in a pattern such as 'yyyy-MM-dd HH:mm:ss'.",
			bindDateFormat),
		expr.Func("from_unixtime", "seconds[, pattern]", "The seconds since 1970 as text.", func(c *expr.Call) *expr.Expr {
			c.Optional(2, defaultPattern).Want(types.BigInt, types.String)
			return c.Call("date_format", c.Call("timestamp_seconds", c.Args[0]), c.Args[1])
		}, expr.MayBeNull),
		expr.Func("to_date", "text[, pattern]", "The text as a DATE, read by the pattern or else as CAST does.", parser(types.Date)),
		expr.Func("try_to_date", "text[, pattern]", "to_date, or NULL for malformed text.", expr.Trying(parser(types.Date)), expr.MayBeNull),
		expr.Func("to_timestamp to_timestamp_ltz", "text[, pattern]", "The text as a TIMESTAMP, read as by to_date.",
			parser(types.Timestamp)),
		expr.Func("try_to_timestamp", "text[, pattern]", "to_timestamp, or NULL for malformed text.",
			expr.Trying(parser(types.Timestamp)), expr.MayBeNull),
		expr.Func("to_timestamp_ntz", "text[, pattern]", "The text as a TIMESTAMP_NTZ, read as by to_date.",
			parser(types.TimestampNTZ)),
		expr.Func("unix_timestamp to_unix_timestamp", "[time[, pattern]]",
			"The seconds since 1970 of a date, a timestamp, text in the pattern, or by default now.", bindUnixTimestamp, expr.UsesZone),
	)
}

var (
	defaultPattern = expr.TextLiteral("yyyy-MM-dd HH:mm:ss")
	errUnparsed    = expr.NewProblem("CANNOT_PARSE_TIMESTAMP", "the text does not fit the pattern, or names no real time")
)

// checkPattern reports a mistake in a constant pattern before any row comes.
func checkPattern(c *expr.Call, compile func(string) (*datetime.Pattern, error)) {
	if pattern, ok := expr.LiteralValue[string](c.Args[1]); ok {
		if _, err := compile(pattern); err != nil {
			c.Fail(err)
		}
	}
}

func bindDateFormat(c *expr.Call) *expr.Expr {
	zone := c.Env.Location()
	checkPattern(c.Want(types.Timestamp, types.String), datetime.CompileFormat)
	return c.Strict(types.String, func(f *expr.Frame) error {
		times, patterns := expr.Read[int64](f.Args[0]), expr.Remembering(f.Args[1], datetime.CompileFormat)
		var last struct { // neighbours in a stream mostly share their second, and so their text
			pattern *datetime.Pattern
			second  int64
			text    []byte
		}
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			pattern, err := patterns(i)
			if err != nil {
				return nil, err
			}
			second, start := datetime.FloorDiv(times.At(i), datetime.Second), len(dst)
			if pattern == last.pattern && second == last.second && !pattern.HasFraction() {
				return append(dst, last.text...), nil
			}
			dst = pattern.Append(dst, times.At(i), zone)
			last.pattern, last.second, last.text = pattern, second, dst[start:]
			return dst, nil
		})
	})
}

func parser(t *types.Type) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		if len(c.Args) == 2 && t.Kind == types.KindDate {
			return c.Cast(expr.Fold(parseByPattern(c, types.Timestamp)), t)
		} else if len(c.Args) == 2 {
			return parseByPattern(c, t)
		}
		if t.Kind != types.KindTimestamp || !c.Args[0].Type.IsNumeric() {
			c.WantAt(0, types.String, types.Date, types.Timestamp, types.TimestampNTZ)
		}
		if c.Try {
			return c.Check(c.Env.TryCast(c.Args[0], t))
		}
		return c.Cast(c.Args[0], t)
	}
}

func parseByPattern(c *expr.Call, t *types.Type) *expr.Expr {
	switch given := c.Args[0]; {
	case given.Type.Kind == types.KindDate || given.Type.Equal(t):
		return c.Cast(given, t)
	case given.Type.IsTimestamp(): // Spark keeps the stored number, as if the zone were UTC
		c.Args = c.Args[:1]
		return c.Strict(t, expr.ConvertAll[int64, int64])
	}
	zone := c.Env.Location()
	parse := func(p *datetime.Pattern, s string) (int64, bool) { return p.ParseTimestamp(s, zone) }
	if t.Kind == types.KindTimestampNTZ {
		parse = (*datetime.Pattern).ParseLocal
	}
	checkPattern(c.Want(types.String), datetime.CompileParse)
	return c.Strict(t, func(f *expr.Frame) error {
		patterns := expr.Remembering(f.Args[1], datetime.CompileParse)
		return expr.Fill(f, func(i int) (int64, error) {
			pattern, err := patterns(i)
			if err != nil {
				return 0, err
			}
			at, ok := parse(pattern, f.Args[0].Text(i))
			return at, expr.Unless(ok, errUnparsed)
		})
	})
}

func bindUnixTimestamp(c *expr.Call) *expr.Expr {
	if len(c.Args) == 0 {
		c.Args = []*expr.Expr{c.Call("now")}
	}
	if t := c.Args[0].Type; !expr.IsDatetime(t) && t.Kind != types.KindString && t.Kind != types.KindNull {
		return c.WrongType(0, "text, a date or a timestamp")
	}
	c.Args = []*expr.Expr{c.Call("to_timestamp", c.Optional(2, defaultPattern).Args...)}
	return c.Strict(types.BigInt, expr.Map1(func(at int64) int64 { return at / datetime.Second }))
}
