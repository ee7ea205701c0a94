package document

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/avro"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/options"
)

func init() {
	expr.Register("json",
		expr.Func("from_avro", "bytes, schema[, options]",
			"The value that was written in an Avro schema. The option 'avroSchema' is another to read it as, and 'mode' is FAILFAST by default.",
			bindFromAvro, expr.MayBeNull),
		expr.Func("to_avro", "x[, schema]", "The value in an Avro schema, or else in one where every field and element is a union with null last.",
			bindToAvro),
		expr.Func("schema_of_avro", "schema[, options]", "The type that from_avro gives.", func(c *expr.Call) *expr.Expr {
			formatOptions(c, 1, format.ModeOptions, func(set *options.Set) format.Mode { return format.ReadMode(set, format.FailFast) })
			_, t := avroArgument(c, 0)
			return expr.TextLiteral(t.SQL())
		}),
	)
}

// avroArgument returns no schema if argument i is NULL or wrong.
func avroArgument(c *expr.Call, i int) (*avro.Schema, *types.Type) {
	text, given := expr.ConstantArg[string](c.WantExactly(i, types.String), i)
	if !given {
		return nil, types.Null
	}
	return parseAvro(c, text)
}

func parseAvro(c *expr.Call, text string) (*avro.Schema, *types.Type) {
	schema, err := avro.ParseSchema(text)
	var t *types.Type
	if err == nil {
		t, err = schema.SQLType()
	}
	if err != nil {
		c.Fail(fault.Script("INVALID_SCHEMA.PARSE_ERROR", "the Avro schema of %s: %w", c.Name, err))
		return nil, types.Null
	}
	return schema, t
}

func bindFromAvro(c *expr.Call) *expr.Expr {
	schema, t := avroArgument(c.WantExactly(0, types.Binary), 1)
	if len(c.Args) == 3 && c.Args[2].Type.Kind == types.KindNull {
		c.Args = c.Args[:2]
	}
	mode := formatOptions(c, 2, options.Join(format.ModeOptions, options.List{{Name: "avroSchema"}}), func(set *options.Set) format.Mode {
		if reader := set.String("avroSchema"); reader != "" {
			_, t = parseAvro(c, reader)
		}
		return format.ReadMode(set, format.FailFast)
	})
	if schema == nil {
		return c.Mismatch("UNEXPECTED_NULL", "needs a schema that is not NULL")
	}
	return decoding(c, t, mode, func() (valueDecoder, error) { return schema.NewValueDecoder(t) })
}

func bindToAvro(c *expr.Call) *expr.Expr {
	t, write := c.Args[0].Type, avro.ValueWriter(avro.WriteOwn)
	if schema, _ := avroArgument(c.Optional(2, expr.Null(types.String)), 1); schema != nil {
		if write = schema.NewWriter(t); write == nil {
			return c.Fail(fault.Script("AVRO_INCOMPATIBLE_WRITE_TYPE", "the schema of to_avro cannot hold a %s", t.SQL()).
				WithHint("Cast each field to the type that schema_of_avro gives for it."))
		}
	} else if err := avro.Check(t); err != nil {
		return c.Mismatch("UNSUPPORTED_INPUT_TYPE", "cannot write a %s: %v", t.SQL(), err)
	} else {
		c.Args = c.Args[:1]
	}
	return c.Strict(types.Binary, func(f *expr.Frame) error {
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			dst, err := write(dst, f.Args[0], i)
			if err != nil {
				return dst, expr.NewProblem("AVRO_CANNOT_WRITE_VALUE", err.Error())
			}
			return dst, nil
		})
	})
}
