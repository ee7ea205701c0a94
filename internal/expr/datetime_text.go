package expr

import (
	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/types"
)

func init() {
	register("datetime", []function{
		{"date_format", "timestamp, pattern", "The timestamp as text, in a pattern such as 'yyyy-MM-dd HH:mm:ss'.",
			bindDateFormat},
		{"from_unixtime", "seconds[, pattern]", "The seconds since 1970 as text.", func(c *call) *Expr {
			c.optional(2, defaultPattern).want(types.BigInt, types.String)
			return c.call("date_format", c.call("timestamp_seconds", c.args[0]), c.args[1])
		}},
		{"to_date", "text[, pattern]", "The text as a DATE, read by the pattern or else as CAST does.", parser(types.Date)},
		{"try_to_date", "text[, pattern]", "to_date, or NULL for malformed text.", trying(parser(types.Date))},
		{"to_timestamp to_timestamp_ltz", "text[, pattern]", "The text as a TIMESTAMP, read as by to_date.",
			parser(types.Timestamp)},
		{"try_to_timestamp", "text[, pattern]", "to_timestamp, or NULL for malformed text.",
			trying(parser(types.Timestamp))},
		{"to_timestamp_ntz", "text[, pattern]", "The text as a TIMESTAMP_NTZ, read as by to_date.",
			parser(types.TimestampNTZ)},
		{"unix_timestamp to_unix_timestamp", "[time[, pattern]]",
			"The seconds since 1970 of a date, a timestamp, text in the pattern, or by default now.", bindUnixTimestamp},
	})
}

var (
	defaultPattern = textLiteral("yyyy-MM-dd HH:mm:ss")
	errUnparsed    = &problem{"CANNOT_PARSE_TIMESTAMP", "the text does not fit the pattern, or names no real time"}
)

// checkPattern reports a mistake in a constant pattern before any row comes.
func (c *call) checkPattern(compile func(string) (*datetime.Pattern, error)) {
	if pattern, ok := literal[string](c.args[1]); ok {
		if _, err := compile(pattern); err != nil {
			c.fail(err)
		}
	}
}

func bindDateFormat(c *call) *Expr {
	zone := c.env.zone()
	c.want(types.Timestamp, types.String).checkPattern(datetime.CompileFormat)
	return c.strict(types.String, func(f *frame) error {
		times, patterns := read[int64](f.args[0]), remembering(f.args[1], datetime.CompileFormat)
		var last struct { // neighbours in a stream mostly share their second, and so their text
			pattern *datetime.Pattern
			second  int64
			text    []byte
		}
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			pattern, err := patterns(i)
			if err != nil {
				return nil, err
			}
			second, start := datetime.FloorDiv(times.at(i), datetime.Second), len(dst)
			if pattern == last.pattern && second == last.second && !pattern.HasFraction() {
				return append(dst, last.text...), nil
			}
			dst = pattern.Append(dst, times.at(i), zone)
			last.pattern, last.second, last.text = pattern, second, dst[start:]
			return dst, nil
		})
	})
}

func parser(t *types.Type) binder {
	return func(c *call) *Expr {
		if len(c.args) == 2 && t.Kind == types.KindDate {
			return c.cast(fold(parseByPattern(c, types.Timestamp)), t)
		} else if len(c.args) == 2 {
			return parseByPattern(c, t)
		}
		if t.Kind != types.KindTimestamp || !c.args[0].Type.IsNumeric() {
			c.wantAt(0, types.String, types.Date, types.Timestamp, types.TimestampNTZ)
		}
		if c.try {
			return c.check(c.env.TryCast(c.args[0], t))
		}
		return c.cast(c.args[0], t)
	}
}

func parseByPattern(c *call, t *types.Type) *Expr {
	switch given := c.args[0]; {
	case given.Type.Kind == types.KindDate || given.Type.Equal(t):
		return c.cast(given, t)
	case given.Type.IsTimestamp(): // Spark keeps the stored number, as if the zone were UTC
		c.args = c.args[:1]
		return c.strict(t, convertAll[int64, int64])
	}
	zone := c.env.zone()
	parse := func(p *datetime.Pattern, s string) (int64, bool) { return p.ParseTimestamp(s, zone) }
	if t.Kind == types.KindTimestampNTZ {
		parse = (*datetime.Pattern).ParseLocal
	}
	c.want(types.String).checkPattern(datetime.CompileParse)
	return c.strict(t, func(f *frame) error {
		patterns := remembering(f.args[1], datetime.CompileParse)
		return fill(f, func(i int) (int64, error) {
			pattern, err := patterns(i)
			if err != nil {
				return 0, err
			}
			at, ok := parse(pattern, f.args[0].Text(i))
			return at, unless(ok, errUnparsed)
		})
	})
}

func bindUnixTimestamp(c *call) *Expr {
	if len(c.args) == 0 {
		c.args = []*Expr{c.call("now")}
	}
	if t := c.args[0].Type; !isDatetime(t) && t.Kind != types.KindString && t.Kind != types.KindNull {
		return c.wrongType(0, "text, a date or a timestamp")
	}
	c.args = []*Expr{c.call("to_timestamp", c.optional(2, defaultPattern).args...)}
	return c.strict(types.BigInt, map1(func(at int64) int64 { return at / datetime.Second }))
}
