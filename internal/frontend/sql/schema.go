package sql

import (
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Schema is the column list of a table.
type Schema struct {
	Columns    []Column
	Watermark  *Watermark
	PrimaryKey []string
}

// Column declares a field of the data, unless it has Metadata or is Computed.
type Column struct {
	At
	Name     string
	Type     *types.Type // nil if Computed
	Metadata string      // the name of what the source provides
	Computed Expr
	NotNull  bool
	Comment  string
}

// IsData reports whether c is a field of the table's records.
func (c Column) IsData() bool { return c.Computed == nil && c.Metadata == "" }

// Watermark is WATERMARK FOR Column AS Value.
type Watermark struct {
	At
	Column string
	Value  Expr
}

// Fields returns the columns that are in the data.
func (s *Schema) Fields() []types.Field {
	var fields []types.Field
	for _, column := range s.Columns {
		if column.IsData() {
			fields = append(fields, types.Field{Name: column.Name, Type: column.Type})
		}
	}
	return fields
}

func (p *parser) schema() *Schema {
	schema, seen := &Schema{}, map[string]bool{}
	for more := true; more; more = p.accept(",") {
		switch at := p.at(); {
		case p.maybe("WATERMARK", "FOR"):
			if schema.Watermark != nil {
				fail(at, syntaxError, "a table has at most one WATERMARK")
			}
			schema.Watermark = &Watermark{At: p.at(), Column: p.name("a column name")}
			p.expect("AS")
			schema.Watermark.Value = p.expr()
		case p.is("CONSTRAINT") && p.ahead(2).is("PRIMARY"):
			p.next += 2
			fallthrough
		case p.is("PRIMARY") && p.ahead(1).is("KEY"):
			p.expect("PRIMARY", "KEY")
			p.primaryKey(schema, at, p.names())
		default:
			column := p.column(schema)
			if seen[strings.ToLower(column.Name)] {
				fail(at, "COLUMN_ALREADY_EXISTS", "the column `%s` is declared twice", column.Name)
			}
			seen[strings.ToLower(column.Name)] = true
			schema.Columns = append(schema.Columns, column)
		}
	}
	return schema
}

func (p *parser) primaryKey(schema *Schema, at At, key []string) {
	if schema.PrimaryKey != nil {
		fail(at, syntaxError, "a table has at most one PRIMARY KEY")
	}
	schema.PrimaryKey = key
	p.accept("NOT", "ENFORCED")
}

func (p *parser) column(schema *Schema) Column {
	column := Column{At: p.at(), Name: p.name("a column name")}
	if p.accept("AS") {
		column.Computed = p.expr()
	} else {
		p.maybe(":")
		column.Type = p.dataType()
	}
	for {
		switch at := p.at(); {
		case p.accept("NOT", "NULL"):
			column.NotNull = true
		case p.maybe("NULL"):
		case p.accept("COMMENT"):
			column.Comment = p.text()
		case p.accept("PRIMARY", "KEY"):
			p.primaryKey(schema, at, []string{column.Name})
		case column.Computed == nil && p.accept("METADATA"):
			column.Metadata = column.Name
			if p.accept("FROM") {
				if column.Metadata = p.text(); column.Metadata == "" {
					fail(at, syntaxError, "METADATA FROM needs a name")
				}
			}
			p.maybe("VIRTUAL")
		default:
			return column
		}
	}
}

var simpleTypes = map[string]*types.Type{
	"VOID": types.Null, "BOOLEAN": types.Boolean, "TINYINT": types.TinyInt, "BYTE": types.TinyInt,
	"SMALLINT": types.SmallInt, "SHORT": types.SmallInt, "INT": types.Int, "INTEGER": types.Int,
	"BIGINT": types.BigInt, "LONG": types.BigInt, "FLOAT": types.Float, "REAL": types.Float, "DOUBLE": types.Double,
	"STRING": types.String, "BINARY": types.Binary, "DATE": types.Date, "TIMESTAMP": types.Timestamp,
	"TIMESTAMP_LTZ": types.Timestamp, "TIMESTAMP_NTZ": types.TimestampNTZ,
}

func (p *parser) dataType() *types.Type {
	defer p.nest()()
	at, word := p.at(), p.peek()
	if word.kind != wordToken {
		p.unexpected("a type")
	}
	p.next++
	switch word.upper {
	case "DECIMAL", "DEC", "NUMERIC":
		return p.decimalType(at)
	case "CHAR", "CHARACTER", "VARCHAR":
		p.skipSize()
		return types.String
	case "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ":
		p.skipSize()
		if p.maybe("WITHOUT", "TIME", "ZONE") {
			return types.TimestampNTZ
		}
		p.maybe("WITH", "LOCAL", "TIME", "ZONE")
	case "DOUBLE":
		p.maybe("PRECISION")
	case "INTERVAL":
		return p.intervalType()
	case "ARRAY", "MAP", "STRUCT":
		return p.nestedType(at, word.upper)
	}
	if t, ok := simpleTypes[word.upper]; ok {
		return t
	}
	known := []string{"DECIMAL", "VARCHAR", "INTERVAL", "ARRAY", "MAP", "STRUCT"}
	for name := range simpleTypes {
		known = append(known, name)
	}
	remedy := fault.DidYouMean(word.text, known)
	if name, ok := foreignTypes[word.upper]; ok {
		remedy = "Write " + name + "."
	}
	panic(fault.Script("UNSUPPORTED_DATATYPE", "there is no type %s", p.describeToken(word)).At(at.Pos).WithHint("%s", remedy))
}

// skipSize passes over a length or precision that has no effect, as in VARCHAR(10) and TIMESTAMP(3).
func (p *parser) skipSize() {
	if p.maybe("(") {
		p.wholeNumber()
		p.expect(")")
	}
}

func (p *parser) wholeNumber() int {
	n, err := strconv.Atoi(p.peek().text)
	if p.peek().kind != numberToken || err != nil {
		p.unexpected("a whole number")
	}
	p.next++
	return n
}

func (p *parser) decimalType(at At) *types.Type {
	precision, scale := 10, 0
	if p.maybe("(") {
		if precision = p.wholeNumber(); p.accept(",") {
			scale = p.wholeNumber()
		}
		p.expect(")")
	}
	if precision > types.MaxPrecision {
		fail(at, "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "a decimal has at most %d digits, not %d",
			types.MaxPrecision, precision)
	}
	if precision == 0 || scale > precision {
		fail(at, "UNSUPPORTED_DATATYPE", "DECIMAL(%d,%d) needs a precision of at least 1 and at least its scale",
			precision, scale)
	}
	return types.Decimal(precision, scale)
}

var intervalUnits = map[string]types.Unit{
	"YEAR": types.Year, "MONTH": types.Month, "DAY": types.Day,
	"HOUR": types.Hour, "MINUTE": types.Minute, "SECOND": types.Second,
}

// intervalType reads `DAY` or `DAY TO SECOND`.
func (p *parser) intervalType() *types.Type {
	unit := func() types.Unit { return intervalUnits[p.oneOf("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")] }
	at, from := p.at(), unit()
	if !p.accept("TO") {
		return types.Interval(from, from)
	}
	to := unit()
	if to <= from || from <= types.Month && to > types.Month {
		fail(at, "INVALID_INTERVAL_FORMAT.UNSUPPORTED_FROM_TO_EXPRESSION", "there is no interval from %s to %s", from, to)
	}
	return types.Interval(from, to)
}

func (p *parser) nestedType(at At, kind string) *types.Type {
	if kind == "STRUCT" && p.maybe("<>") {
		return types.Struct()
	}
	if !p.maybe("<") {
		fail(at, "INCOMPLETE_TYPE_DEFINITION."+kind,
			"%s needs the types inside it, as in ARRAY<INT>, MAP<STRING, INT> or STRUCT<a: INT>", kind)
	}
	var t *types.Type
	switch {
	case kind == "ARRAY":
		t = types.Array(p.dataType())
	case kind == "MAP":
		key := p.dataType()
		p.expect(",")
		t = types.Map(key, p.dataType())
	case p.atClosingAngle():
		t = types.Struct()
	default:
		t = types.Struct(list(p, p.structField)...)
	}
	if !p.atClosingAngle() {
		p.unexpected("'>'")
	}
	// The lexer reads the end of ARRAY<ARRAY<INT>> as one symbol.
	if closing := &p.tokens[p.next]; len(closing.text) > 1 {
		closing.text, closing.upper = closing.text[1:], closing.text[1:]
		closing.pos.Column++
	} else {
		p.next++
	}
	return t
}

func (p *parser) atClosingAngle() bool {
	return p.peek().kind == symbolToken && p.peek().text[0] == '>'
}

func (p *parser) structField() types.Field {
	field := types.Field{Name: p.name("a field name")}
	p.maybe(":")
	field.Type = p.dataType()
	p.maybe("NOT", "NULL")
	if p.maybe("COMMENT") {
		p.text()
	}
	return field
}
