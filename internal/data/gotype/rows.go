package gotype

import (
	"reflect"
	"strings"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// A Go value is a row in one of two ways. A struct has a column for each field. Any other type has one column,
// which is named as in Spark when it is written.
const loneColumn = "value"

// IsRow reports whether the type's fields are columns.
func (t *Type) IsRow() bool { return t.Go.Kind() == reflect.Struct && t.SQL.Kind == types.KindStruct }

// RowWriter turns Go values into rows.
type RowWriter[T any] struct {
	Fields []types.Field
	fields []field
}

// NewRowWriter returns the writer of T.
func NewRowWriter[T any]() (*RowWriter[T], error) {
	t, err := Of(reflect.TypeFor[T]())
	switch {
	case err != nil:
		return nil, err
	case t.IsRow():
		return &RowWriter[T]{t.SQL.Fields, t.fields}, nil
	default:
		return &RowWriter[T]{[]types.Field{{Name: loneColumn, Type: t.SQL}}, []field{{Type: t}}}, nil
	}
}

// NewBatch returns an empty batch for Append.
func (w *RowWriter[T]) NewBatch() *vec.Batch { return vec.NewBatch(types.Of(w.Fields)) }

// Append adds rows to a batch of w's Fields. After an error the batch is unusable.
func (w *RowWriter[T]) Append(b *vec.Batch, rows []T) error {
	for i := range rows {
		if err := appendFields(w.fields, b.Columns, unsafe.Pointer(&rows[i])); err != nil {
			return err
		}
	}
	b.Len += len(rows)
	return nil
}

// RowReader turns rows into Go values.
type RowReader[T any] struct {
	// Columns are the places of the columns that T takes. Read is given just those, in this order.
	Columns []int
	fields  fieldReaders
}

// NewRowReader returns the reader of T from rows with the given columns.
func NewRowReader[T any](columns []types.Field) (*RowReader[T], error) {
	t, err := Of(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	r := &RowReader[T]{}
	switch {
	case t.IsRow():
		r.fields, err = t.matchFields(columns)
	case len(columns) == 1:
		r.fields = fieldReaders{{}}
		r.fields[0].read, err = t.Reader(columns[0].Type)
	default:
		err = fault.Script("UNSUPPORTED_DESERIALIZER.FIELD_NUMBER_MISMATCH", "a Go %s takes one column, not (%s)",
			t.Go, strings.Join(types.Names(columns), ", ")).WithHint("Use a struct with a field for each column that you need.")
	}
	for i := range r.fields {
		r.Columns, r.fields[i].column = append(r.Columns, r.fields[i].column), i
	}
	return r, err
}

// Read sets the fields of value that have columns, and leaves any others as they are.
func (r *RowReader[T]) Read(columns []*vec.Vector, row int, value *T) error {
	return r.fields.read(columns, row, unsafe.Pointer(value))
}

// AppendAll adds to values each row of a batch that has all the columns that r was made for.
func (r *RowReader[T]) AppendAll(values []T, b *vec.Batch) ([]T, error) {
	columns := Pick(b.Columns, r.Columns)
	for row := range b.Len {
		values = append(values, *new(T))
		if err := r.Read(columns, row, &values[len(values)-1]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Pick returns the items at the given places.
func Pick[T any](items []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = items[place]
	}
	return picked
}
