package types

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Tokens is the text of a type, as a script's parser or Parse has it. A method that meets a mistake panics with its fault.
type Tokens interface {
	// Take takes some keywords or symbols if they are next.
	Take(sequence ...string) bool
	TakeClosingAngle() bool
	// Word takes the name of a type, and returns it in upper case and as an error may show it.
	Word() (word, shown string)
	Name() string
	Number() int
	Text() string
	Unexpected(wanted string)
	Place() fault.Pos
	// Nest bounds the depth of the type.
	Nest() (leave func())
}

var simpleTypes = map[string]*Type{
	"VOID": Null, "BOOLEAN": Boolean, "TINYINT": TinyInt, "BYTE": TinyInt,
	"SMALLINT": SmallInt, "SHORT": SmallInt, "INT": Int, "INTEGER": Int,
	"BIGINT": BigInt, "LONG": BigInt, "FLOAT": Float, "REAL": Float, "DOUBLE": Double,
	"STRING": String, "BINARY": Binary, "DATE": Date, "TIMESTAMP": Timestamp,
	"TIMESTAMP_LTZ": Timestamp, "TIMESTAMP_NTZ": TimestampNTZ, "VARIANT": Variant,
}

var intervalUnits = map[string]Unit{
	"YEAR": Year, "MONTH": Month, "DAY": Day,
	"HOUR": Hour, "MINUTE": Minute, "SECOND": Second,
}

// foreignTypes has the names here of other engines'
var foreignTypes = map[string]string{
	"ROW": "STRUCT<a: INT, b: STRING>", "BYTES": "BINARY", "VARBINARY": "BINARY", "BYTEA": "BINARY", "TEXT": "STRING",
	"BOOL": "BOOLEAN", "DATETIME": "TIMESTAMP", "TIMESTAMPTZ": "TIMESTAMP",
}

func expect(in Tokens, symbol string) {
	if !in.Take(symbol) {
		in.Unexpected("'" + symbol + "'")
	}
}

// Read reads a type as SQL writes it.
func Read(in Tokens) *Type {
	defer in.Nest()()
	at := in.Place()
	word, shown := in.Word()
	switch word {
	case "DECIMAL", "DEC", "NUMERIC":
		return readDecimal(in, at)
	case "CHAR", "CHARACTER", "VARCHAR":
		length := readSize(in)
		if _, keeps := in.(keepingLengths); keeps && length > 0 {
			return &Type{Kind: KindString, Length: length, Padded: word != "VARCHAR"}
		}
		return String
	case "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ":
		if readSize(in); in.Take("WITHOUT", "TIME", "ZONE") {
			return TimestampNTZ
		}
		in.Take("WITH", "LOCAL", "TIME", "ZONE")
	case "DOUBLE":
		in.Take("PRECISION")
	case "TIME", "GEOMETRY", "GEOGRAPHY":
		panic(fault.Script("UNSUPPORTED_DATATYPE", "the type %s is not supported", word).At(at).WithHint("Keep such values as STRING or BINARY."))
	case "INTERVAL":
		if from, found := takeUnit(in); found {
			return readIntervalFrom(in, at, from)
		}
		return Calendar
	case "ARRAY", "MAP", "STRUCT":
		return readNested(in, at, word)
	}
	if t, ok := simpleTypes[word]; ok {
		return t
	}
	remedy := fault.DidYouMean(word, append(slices.Sorted(maps.Keys(simpleTypes)), "DECIMAL", "VARCHAR", "INTERVAL", "ARRAY", "MAP", "STRUCT"))
	if name, ok := foreignTypes[word]; ok {
		remedy = "Write " + name + "."
	}
	panic(fault.Script("UNSUPPORTED_DATATYPE", "there is no type %s", shown).At(at).WithHint("%s", remedy))
}

// readSize reads a length or a precision, as in VARCHAR(10) and TIMESTAMP(3). It returns 0 if there is none.
func readSize(in Tokens) (size int) {
	if in.Take("(") {
		size = in.Number()
		expect(in, ")")
	}
	return size
}

func readDecimal(in Tokens, at fault.Pos) *Type {
	precision, scale := 10, 0
	if in.Take("(") {
		if precision = in.Number(); in.Take(",") {
			scale = in.Number()
		}
		expect(in, ")")
	}
	if precision > MaxPrecision {
		panic(fault.Script("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "a decimal has at most %d digits, not %d", MaxPrecision, precision).At(at))
	}
	if precision == 0 || scale > precision {
		panic(fault.Script("UNSUPPORTED_DATATYPE", "DECIMAL(%d,%d) needs a precision of at least 1 and at least its scale", precision, scale).At(at))
	}
	return Decimal(precision, scale)
}

// ReadInterval reads `DAY` or `DAY TO SECOND`.
func ReadInterval(in Tokens) *Type {
	at := in.Place()
	return readIntervalFrom(in, at, readUnit(in))
}

func takeUnit(in Tokens) (_ Unit, found bool) {
	for name, unit := range intervalUnits {
		if in.Take(name) {
			return unit, true
		}
	}
	return 0, false
}

func readUnit(in Tokens) Unit {
	unit, found := takeUnit(in)
	if !found {
		in.Unexpected("YEAR, MONTH, DAY, HOUR, MINUTE or SECOND")
	}
	return unit
}

func readIntervalFrom(in Tokens, at fault.Pos, from Unit) *Type {
	if !in.Take("TO") {
		return Interval(from, from)
	}
	to := readUnit(in)
	if to <= from || from <= Month && to > Month {
		panic(fault.Script("INVALID_INTERVAL_FORMAT.UNSUPPORTED_FROM_TO_EXPRESSION", "there is no interval from %s to %s", from, to).At(at))
	}
	return Interval(from, to)
}

func readNested(in Tokens, at fault.Pos, kind string) (t *Type) {
	if kind == "STRUCT" && in.Take("<>") {
		return Struct()
	}
	if !in.Take("<") {
		panic(fault.Script("INCOMPLETE_TYPE_DEFINITION."+kind,
			"%s needs the types inside it, as in ARRAY<INT>, MAP<STRING, INT> or STRUCT<a: INT>", kind).At(at))
	}
	switch {
	case kind == "ARRAY":
		t = Array(Read(in))
	case kind == "MAP":
		key := Read(in)
		expect(in, ",")
		t = Map(key, Read(in))
	case in.TakeClosingAngle():
		return Struct()
	default:
		t = Struct(readFields(in)...)
	}
	if !in.TakeClosingAngle() {
		in.Unexpected("'>'")
	}
	return t
}

func readFields(in Tokens) (fields []Field) {
	for more := true; more; more = in.Take(",") {
		field := Field{Name: in.Name()}
		in.Take(":")
		field.Type = Read(in)
		if field.NotNull = in.Take("NOT", "NULL"); in.Take("COMMENT") {
			field.Metadata = Comment(in.Text())
		}
		fields = append(fields, field)
	}
	return fields
}

// Comment returns the Metadata of a field that has a comment.
func Comment(text string) string {
	metadata, _ := json.Marshal(map[string]string{"comment": text}) // strings cannot fail
	return string(metadata)
}

// IsUnit reports whether a word in upper case is a unit of an interval type.
func IsUnit(word string) bool {
	_, ok := intervalUnits[word]
	return ok
}
