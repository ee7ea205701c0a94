package pg

import "github.com/mbatch-engine/mbatch/internal/data/types"

var createdAs = map[types.Kind]string{
	types.KindNull: "text", types.KindBoolean: "boolean", types.KindTinyInt: "smallint", types.KindSmallInt: "smallint",
	types.KindInt: "integer", types.KindBigInt: "bigint", types.KindFloat: "real", types.KindDouble: "double precision",
	types.KindString: "text", types.KindBinary: "bytea", types.KindDate: "date", types.KindTimestamp: "timestamptz",
	types.KindTimestampNTZ: "timestamp", types.KindYearMonth: "interval", types.KindDayTime: "interval",
	types.KindCalendar: "interval", types.KindVariant: "jsonb",
}

// TypeFor returns the type of the column that is created for values of t.
func TypeFor(t *types.Type) string {
	switch {
	case t.Kind == types.KindDecimal:
		return t.String()
	case t.Kind == types.KindArray && !t.Elem.IsNested():
		return TypeFor(t.Elem) + "[]"
	case t.IsNested(): // PostgreSQL's arrays of arrays cannot be ragged
		return "jsonb"
	default:
		return createdAs[t.Kind]
	}
}
