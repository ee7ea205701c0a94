// Package types is Spark SQL's type system and its mapping to Arrow.
package types

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds, each with the Go type of its values.
const (
	KindNull         Kind = iota // no values but NULL
	KindBoolean                  // bool
	KindTinyInt                  // int8
	KindSmallInt                 // int16
	KindInt                      // int32
	KindBigInt                   // int64
	KindFloat                    // float32
	KindDouble                   // float64
	KindDecimal                  // decimal128.Num, unscaled
	KindString                   // string
	KindBinary                   // []byte
	KindVariant                  // []byte, as package variant reads it
	KindDate                     // int32, days since 1970
	KindTimestamp                // int64, microseconds since 1970 UTC
	KindTimestampNTZ             // int64, microseconds since 1970 on a wall clock
	KindYearMonth                // int32, months
	KindDayTime                  // int64, microseconds
	KindCalendar                 // decimal128.Num, as datetime.CalendarOf reads it
	KindArray                    // []any
	KindMap                      // vec.Map
	KindStruct                   // []any
)

// Unit is a field of an interval type.
type Unit uint8

// The units, from the largest.
const (
	Year Unit = iota
	Month
	Day
	Hour
	Minute
	Second
)

func (u Unit) String() string {
	return [...]string{"year", "month", "day", "hour", "minute", "second"}[u]
}

// MaxPrecision is the most digits that a decimal has.
const MaxPrecision = 38

// Type is an immutable SQL type. Compare types with Equal, not by address.
type Type struct {
	Kind             Kind
	Precision, Scale int     // of a decimal
	From, To         Unit    // of an interval
	Key              *Type   // of a map
	Elem             *Type   // of an array, or a map's values
	Fields           []Field // of a struct
	// ElemNotNull says that no Elem is NULL. Like a field's NotNull and Metadata, it describes the data to users,
	// and plays no part in Equal or in how values are held.
	ElemNotNull bool
	// Length, if not 0, makes a string a VARCHAR, or if Padded a CHAR. Only a declaration has such a type, and no value.
	Length int
	Padded bool
}

// Field is a column of a table or a field of a struct.
type Field struct {
	Name     string
	Type     *Type
	NotNull  bool
	Metadata string // a JSON object, or ""
}

// The types that have no parameters, and the widest intervals.
var (
	Null         = &Type{Kind: KindNull}
	Boolean      = &Type{Kind: KindBoolean}
	TinyInt      = &Type{Kind: KindTinyInt}
	SmallInt     = &Type{Kind: KindSmallInt}
	Int          = &Type{Kind: KindInt}
	BigInt       = &Type{Kind: KindBigInt}
	Float        = &Type{Kind: KindFloat}
	Double       = &Type{Kind: KindDouble}
	String       = &Type{Kind: KindString}
	Binary       = &Type{Kind: KindBinary}
	Date         = &Type{Kind: KindDate}
	Timestamp    = &Type{Kind: KindTimestamp}
	TimestampNTZ = &Type{Kind: KindTimestampNTZ}
	Variant      = &Type{Kind: KindVariant}
	Calendar     = &Type{Kind: KindCalendar}
	YearMonth    = Interval(Year, Month)
	DayTime      = Interval(Day, Second)
)

// Decimal returns DECIMAL(precision, scale).
func Decimal(precision, scale int) *Type {
	return &Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// Interval returns INTERVAL from TO to. Both are year-month units or both day-time units.
func Interval(from, to Unit) *Type {
	if from <= Month {
		return &Type{Kind: KindYearMonth, From: from, To: to}
	}
	return &Type{Kind: KindDayTime, From: from, To: to}
}

// Array returns ARRAY<elem>.
func Array(elem *Type) *Type { return &Type{Kind: KindArray, Elem: elem} }

// Map returns MAP<key, value>.
func Map(key, value *Type) *Type { return &Type{Kind: KindMap, Key: key, Elem: value} }

// Struct returns STRUCT<fields>.
func Struct(fields ...Field) *Type { return &Type{Kind: KindStruct, Fields: fields} }

// IsIntegral reports whether t is TINYINT, SMALLINT, INT or BIGINT.
func (t *Type) IsIntegral() bool { return KindTinyInt <= t.Kind && t.Kind <= KindBigInt }

// IsFloating reports whether t is FLOAT or DOUBLE.
func (t *Type) IsFloating() bool { return t.Kind == KindFloat || t.Kind == KindDouble }

// IsNumeric reports whether t is integral, floating or decimal.
func (t *Type) IsNumeric() bool { return KindTinyInt <= t.Kind && t.Kind <= KindDecimal }

// IsBytes reports whether t is STRING or BINARY.
func (t *Type) IsBytes() bool { return t.Kind == KindString || t.Kind == KindBinary }

// HoldsBytes reports whether a vector lays values of t out as it does strings.
func (t *Type) HoldsBytes() bool { return t.Kind-KindString <= KindVariant-KindString }

// IsOrdered reports whether values of t can be compared and sorted.
func (t *Type) IsOrdered() bool {
	return !t.Contains(KindMap) && !t.Contains(KindVariant) && !t.Contains(KindCalendar)
}

// IsTimestamp reports whether t is a timestamp with or without a zone.
func (t *Type) IsTimestamp() bool { return t.Kind == KindTimestamp || t.Kind == KindTimestampNTZ }

// IsInterval reports whether t is a year-month or day-time interval.
func (t *Type) IsInterval() bool { return t.Kind == KindYearMonth || t.Kind == KindDayTime }

// IsNested reports whether t is an array, map or struct.
func (t *Type) IsNested() bool { return t.Kind >= KindArray }

var widths = [KindStruct + 1]int{
	KindBoolean: 1, KindTinyInt: 1, KindSmallInt: 2, KindInt: 4, KindBigInt: 8, KindFloat: 4, KindDouble: 8,
	KindDecimal: 16, KindDate: 4, KindTimestamp: 8, KindTimestampNTZ: 8, KindYearMonth: 4, KindDayTime: 8, KindCalendar: 16,
}

// Width is the size in bytes of a value of a fixed-width type, and 0 for any other type.
func (t *Type) Width() int { return widths[t.Kind] }

// Children returns the types directly inside t: an array's element, a map's key and value, or a struct's fields.
func (t *Type) Children() []*Type {
	switch t.Kind {
	case KindArray:
		return []*Type{t.Elem}
	case KindMap:
		return []*Type{t.Key, t.Elem}
	default:
		return Of(t.Fields)
	}
}

// Contains reports whether t, or a type at any depth inside it, is of the given kind.
func (t *Type) Contains(kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Children(), func(child *Type) bool { return child.Contains(kind) })
}

// Equal reports whether t and other are the same type, with the same field names.
func (t *Type) Equal(other *Type) bool {
	if t == other {
		return true
	}
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.From == other.From && t.To == other.To &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool { return a.Name == b.Name }) &&
		slices.EqualFunc(t.Children(), other.Children(), (*Type).Equal)
}

// Of returns the type of each field.
func Of(fields []Field) []*Type {
	result := make([]*Type, len(fields))
	for i, field := range fields {
		result[i] = field.Type
	}
	return result
}

// Names returns the name of each field.
func Names(fields []Field) []string {
	result := make([]string, len(fields))
	for i, field := range fields {
		result[i] = field.Name
	}
	return result
}

// IndexOf returns the place of the first field of that name in any letter case, or -1.
func IndexOf(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(field Field) bool { return strings.EqualFold(field.Name, name) })
}

var names = [...]string{
	KindNull: "void", KindBoolean: "boolean", KindTinyInt: "tinyint", KindSmallInt: "smallint", KindInt: "int",
	KindBigInt: "bigint", KindFloat: "float", KindDouble: "double", KindString: "string", KindBinary: "binary",
	KindDate: "date", KindTimestamp: "timestamp", KindTimestampNTZ: "timestamp_ntz",
	KindVariant: "variant", KindCalendar: "interval",
}

// String spells t as Spark's typeof does.
func (t *Type) String() string {
	if t.Padded {
		return fmt.Sprintf("char(%d)", t.Length)
	} else if t.Length > 0 {
		return fmt.Sprintf("varchar(%d)", t.Length)
	}
	switch t.Kind {
	case KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case KindYearMonth, KindDayTime:
		if t.From == t.To {
			return "interval " + t.From.String()
		}
		return fmt.Sprintf("interval %s to %s", t.From, t.To)
	case KindArray:
		return fmt.Sprintf("array<%s>", t.Elem)
	case KindMap:
		return fmt.Sprintf("map<%s,%s>", t.Key, t.Elem)
	case KindStruct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = field.Name + ":" + field.Type.String()
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	default:
		return names[t.Kind]
	}
}

// SQL spells t as DDL and error messages do. The parser reads it back.
func (t *Type) SQL() string {
	switch t.Kind {
	case KindArray:
		return "ARRAY<" + t.Elem.SQL() + ">"
	case KindMap:
		return "MAP<" + t.Key.SQL() + ", " + t.Elem.SQL() + ">"
	case KindStruct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = QuoteName(field.Name) + ": " + field.Type.SQL()
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	default:
		return strings.ToUpper(t.String())
	}
}

// QuoteName puts name in backquotes unless it is a plain word.
func QuoteName(name string) string {
	plain := name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
	if plain {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
