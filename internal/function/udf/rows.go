package udf

import (
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Rows binds a function from a row of the given columns to any number of rows, as an array of structs.
// The function may return its rows in scratch, which is empty.
func Rows[In, Out any](name string, columns []*expr.Expr, function func(row In, scratch []Out) ([]Out, error)) (*expr.Expr, error) {
	fields := make([]types.Field, len(columns))
	for i, column := range columns {
		fields[i] = types.Field{Name: column.Name, Type: column.Type}
	}
	reader, err := gotype.NewRowReader[In](fields)
	if err != nil {
		return nil, err
	}
	writer, err := gotype.NewRowWriter[Out]()
	if err != nil {
		return nil, err
	}
	result := types.Array(types.Struct(writer.Fields...))
	return newCall(name, result, gotype.Pick(columns, reader.Columns), func(in *expr.Rows, args []*vec.Vector) (*vec.Vector, error) {
		out, value, scratch := in.New(result), new(In), make([]Out, 0, 1)
		structs := out.Children[0]
		made := &vec.Batch{Columns: structs.Children}
		for row := range in.Len {
			if err := reader.Read(args, row, value); err != nil {
				return nil, err
			}
			rows, err := function(*value, scratch)
			if err == nil {
				err = writer.Append(made, rows)
			}
			if err != nil {
				return nil, err
			}
			structs.Len = made.Len
			out.EndNested()
		}
		return out, nil
	}), nil
}
