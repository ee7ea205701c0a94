package expr

import (
	"errors"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/csv"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/sql"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("json", []function{
		{"from_json", "json, schema[, options]",
			"The struct, array or map that a JSON text holds, with NULL for what does not fit the schema.", bindFromJSON},
		{"to_json", "value[, options]", "A struct, array or map as JSON, without its NULL fields.", bindToJSON},
		{"schema_of_json", "json[, options]", "The type of a constant JSON text, for from_json.", bindSchemaOfJSON},
		{"from_csv", "csv, schema[, options]",
			"The struct that one CSV record holds, with NULL for what does not fit the schema.", bindFromCSV},
		{"to_csv", "struct[, options]", "A struct as one CSV record.", bindToCSV},
	})
}

// formatOptions reads the constant map in argument i, which may be left out.
func formatOptions[T any](c *call, i int, read func(*options.Set) T) T {
	values := map[string]string{}
	if i < len(c.args) {
		switch t := c.args[i].Type; {
		case t.Kind != types.KindMap:
			c.fail(fault.Script("INVALID_OPTIONS.NON_MAP_FUNCTION", "the options of %s must be a map(name, value, ...)", c.name))
		case t.Key.Kind > types.KindNull && (t.Key.Kind != types.KindString || t.Elem.Kind != types.KindString):
			c.fail(fault.Script("INVALID_OPTIONS.NON_STRING_TYPE", "the options of %s must be strings, not %s", c.name, t.SQL()))
		}
		entries, _ := constant[vec.Map](c, i)
		for k, key := range entries.Keys {
			name, _ := key.(string)
			values[name], _ = entries.Values[k].(string)
		}
	}
	set := options.New(c.name, values)
	result := read(set)
	if err := set.Err(); err != nil {
		c.fail(err)
	}
	return result
}

// schemaArgument reads the second argument as a type or as a list of columns.
func (c *call) schemaArgument() *types.Type {
	if len(c.args[1].Columns()) > 0 || c.args[1].Type.Kind != types.KindString {
		c.fail(fault.Script("INVALID_SCHEMA.NON_STRING_LITERAL", "the schema of %s must be a constant string", c.name))
	}
	text, _ := constant[string](c, 1)
	if t, err := sql.ParseType(text); err == nil {
		return t
	}
	schema, err := sql.ParseSchema(text)
	if err != nil {
		c.fail(fault.Script("PARSE_SYNTAX_ERROR", "in the schema of %s: %s", c.name, fault.As(err).Message()).
			WithHint("Write it as in 'id INT, tags ARRAY<STRING>'."))
		return types.Struct()
	}
	return types.Struct(schema.Fields()...)
}

// valueDecoder appends one value to a vector, even if it returns a *format.RecordError.
type valueDecoder func(text []byte, out *vec.Vector) error

// decoding makes the node of from_json or from_csv.
func (c *call) decoding(t *types.Type, mode format.Mode, newDecoder func() (valueDecoder, error)) *Expr {
	if mode == format.DropMalformed {
		c.fail(fault.Script("PARSE_MODE_UNSUPPORTED", "%s cannot drop a row", c.name).WithHint("Use PERMISSIVE or FAILFAST."))
	}
	if c.err != nil {
		return null(t)
	}
	if _, err := newDecoder(); err != nil {
		return c.fail(err)
	}
	decoders := sync.Pool{New: func() any {
		decode, _ := newDecoder()
		return decode
	}}
	return c.lenient(t, func(f *frame) error {
		decode, texts := decoders.Get().(valueDecoder), f.args[0]
		defer decoders.Put(decode)
		for i := range f.n {
			if texts.IsNull(i) {
				f.out.AppendNull()
			} else if err := decode(texts.Bytes(i), f.out); err != nil && mode == format.FailFast {
				return malformed(f.site.name, texts.Bytes(i), err)
			}
		}
		return nil
	})
}

func malformed(name string, text []byte, err error) error {
	reported := fault.Data("MALFORMED_RECORD_IN_PARSING", "%s cannot read '%s': %w", name, format.Excerpt(text, 200), err)
	if bad, ok := errors.AsType[*format.RecordError](err); ok && bad.Hint != "" {
		reported.Hint = bad.Hint + " "
	}
	reported.Hint += "To get NULL for what cannot be read, set 'mode' to 'PERMISSIVE'."
	return reported
}

func bindFromJSON(c *call) *Expr {
	if kind := c.args[0].Type.Kind; kind != types.KindString && kind != types.KindNull {
		return c.wrongType(0, "a string")
	}
	c.wantAt(0, types.String)
	t, zone := c.schemaArgument(), c.env.zone()
	if !t.IsNested() {
		return c.mismatch("INVALID_JSON_SCHEMA", "needs a struct, an array or a map as its schema, not %s", t.SQL())
	}
	var mode format.Mode
	reading := formatOptions(c, 2, func(set *options.Set) *json.Format {
		mode = format.ReadMode(set, format.Permissive)
		return json.ReadFormat(set, true)
	})
	return c.decoding(t, mode, func() (valueDecoder, error) {
		decoder, err := reading.NewValueDecoder(t, zone)
		return decoder.DecodeValue, err
	})
}

func bindFromCSV(c *call) *Expr {
	c.wantAt(0, types.String)
	t, zone := c.schemaArgument(), c.env.zone()
	if t.Kind != types.KindStruct {
		return c.fail(fault.Script("INVALID_SCHEMA.NON_STRUCT_TYPE", "from_csv needs a list of columns, not %s", t.SQL()))
	}
	for _, field := range t.Fields {
		if field.Type.IsNested() {
			return c.fail(fault.Script("UNSUPPORTED_DATATYPE", "from_csv cannot read %s as %s", field.Name, field.Type.SQL()))
		}
	}
	var mode format.Mode
	reading := formatOptions(c, 2, func(set *options.Set) *csv.Format {
		mode = format.ReadMode(set, format.Permissive)
		return csv.ReadFormat(set, true)
	})
	return c.decoding(t, mode, func() (valueDecoder, error) {
		decoder, err := reading.NewDecoder(format.Projection{Fields: t.Fields, Columns: format.All(t.Fields), Zone: zone})
		return func(text []byte, out *vec.Vector) error {
			defer out.EndNested()
			return decoder.Decode(text, out.Children)
		}, err
	})
}

func bindToJSON(c *call) *Expr {
	if !c.args[0].Type.IsNested() {
		return c.mismatch("INVALID_JSON_SCHEMA", "needs a struct, an array or a map, not %s", c.args[0].Type.SQL())
	}
	pretty := false
	style := formatOptions(c, 1, func(set *options.Set) json.Style {
		pretty = set.Bool("pretty", false)
		return json.ReadStyle(set, json.ToJSON)
	})
	writer := style.NewWriter(c.args[0].Type, c.env.zone())
	return c.strict(types.String, func(f *frame) error {
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			if pretty {
				return json.AppendPretty(dst, writer.AppendValue(nil, f.args[0], i)), nil
			}
			return writer.AppendValue(dst, f.args[0], i), nil
		})
	})
}

func bindToCSV(c *call) *Expr {
	if c.args[0].Type.Kind != types.KindStruct {
		return c.mismatch("UNSUPPORTED_INPUT_TYPE", "needs a struct, not %s", c.args[0].Type.SQL())
	}
	style := formatOptions(c, 1, func(set *options.Set) csv.Style { return csv.ReadStyle(set, csv.ToCSV) })
	writer := style.NewWriter(c.env.zone())
	return c.strict(types.String, func(f *frame) error {
		rows := &vec.Batch{Columns: f.args[0].Children, Len: f.n}
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			record := writer.AppendRow(dst, rows, i)
			return record, unless(len(record) > len(dst), errNull)
		})
	})
}

func bindSchemaOfJSON(c *call) *Expr {
	c.wantAt(0, types.String)
	text, ok := constant[string](c, 0)
	reading := formatOptions(c, 1, func(set *options.Set) *json.Format { return json.ReadFormat(set, true) })
	if !ok {
		return c.mismatch("UNEXPECTED_NULL", "needs a text that is not NULL")
	}
	t, err := reading.TypeOf([]byte(text), c.env.zone())
	if err != nil {
		return c.fail(fault.Script("MALFORMED_RECORD_IN_PARSING", "%s: %w", c, err))
	}
	return textLiteral(t.SQL())
}
