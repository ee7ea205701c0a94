package groupstate

import (
	"fmt"
	"reflect"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/udf"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

func isRecord[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[arrow.Record]() }

// input reads rows as values of T.
type input[T any] struct {
	columns []int // those that it takes, with which the batches given to read start
	read    func(values []T, b *vec.Batch, from, to int) ([]T, error)
}

func newInput[T any](rows unresolved.GroupColumns) (in input[T], err error) {
	if isRecord[T]() {
		return any(recordInput(rows.Fields)).(input[T]), nil
	}
	t, err := gotype.Of(reflect.TypeFor[T]())
	if err != nil {
		return in, err
	}
	var offered []int
	for place := range rows.Fields {
		if t.IsRow() || !rows.IsKey[place] || len(rows.Fields) == 1 {
			offered = append(offered, place)
		}
	}
	reader, err := gotype.NewRowReader[T](gotype.Pick(rows.Fields, offered))
	if err != nil {
		return in, err
	}
	return input[T]{gotype.Pick(offered, reader.Columns), func(values []T, b *vec.Batch, from, to int) ([]T, error) {
		for row := from; row < to; row++ {
			values = append(values, *new(T))
			if err := reader.Read(b.Columns, row, &values[len(values)-1]); err != nil {
				return nil, err
			}
		}
		return values, nil
	}}, nil
}

func recordInput(fields []types.Field) (in input[arrow.Record]) {
	for place := range fields {
		in.columns = append(in.columns, place)
	}
	schema := types.ArrowSchema(fields)
	in.read = func(records []arrow.Record, b *vec.Batch, from, to int) ([]arrow.Record, error) {
		if from == to {
			return records, nil
		}
		own := vec.Batch{Columns: b.Columns[:len(fields)], Len: b.Len}
		return append(records, own.Slice(from, to).Record(schema)), nil
	}
	return in
}

// output writes values of T as rows.
type output[T any] struct {
	fields []types.Field
	append func(b *vec.Batch, values []T) error
}

func newOutput[T any](schema string) (out output[T], err error) {
	if isRecord[T]() != (schema != "") {
		return out, fault.Script("INVALID_PARAMETER_VALUE", "Options.OutputSchema has to be set if the function returns arrow.Record, and only then")
	}
	if schema != "" {
		parsed, err := sql.ParseSchema(schema)
		if err != nil {
			return out, err
		}
		return any(recordOutput(parsed.Fields())).(output[T]), nil
	}
	writer, err := gotype.NewRowWriter[T]()
	if err != nil {
		return out, err
	}
	return output[T]{writer.Fields, writer.Append}, nil
}

func recordOutput(fields []types.Field) output[arrow.Record] {
	columns := types.Of(fields)
	return output[arrow.Record]{fields, func(b *vec.Batch, records []arrow.Record) error {
		for _, record := range records {
			if record == nil {
				continue
			}
			if int(record.NumCols()) != len(fields) {
				return fmt.Errorf("it returned %d columns, where its schema has %d", record.NumCols(), len(fields))
			}
			for i, field := range fields {
				if err := udf.CheckArrowType(record.Column(i).DataType(), field.Type); err != nil {
					return fmt.Errorf("for the column %s %w", field.Name, err)
				}
			}
			b.AppendRange(vec.FromRecord(record, columns), 0, int(record.NumRows()))
		}
		return nil
	}}
}
