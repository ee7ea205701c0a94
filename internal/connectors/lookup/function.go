package lookup

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// OnlyLookups is the error of a table that is read whole although it can only be asked by key.
func OnlyLookups(description string) error {
	return fault.Script("UNSUPPORTED_FEATURE.TABLE_OPERATION", "%s can only be asked by key", description).WithHint("Join it FOR SYSTEM_TIME AS OF PROCTIME().")
}

// Function is a connector.Lookup that calls Go code for each key.
type Function[Key, Row any] struct {
	call   func(context.Context, Key) ([]Row, error)
	keys   []*types.Type
	reader *gotype.RowReader[Key]
	writer *gotype.RowWriter[Row]
}

// NewFunction returns the lookup of a function whose keys have the given columns.
func NewFunction[Key, Row any](keys []types.Field, call func(context.Context, Key) ([]Row, error)) (*Function[Key, Row], error) {
	f := &Function[Key, Row]{call: call, keys: types.Of(keys)}
	var err error
	if f.reader, err = gotype.NewRowReader[Key](keys); err != nil {
		return nil, err
	}
	f.writer, err = gotype.NewRowWriter[Row]()
	return f, err
}

// Fields returns the columns of the function's rows.
func (f *Function[Key, Row]) Fields() []types.Field { return f.writer.Fields }

func (f *Function[Key, Row]) Find(ctx context.Context, keys arrow.Record) (arrow.Array, error) {
	asked, err := f.reader.AppendAll(nil, vec.FromRecord(keys, f.keys))
	if err != nil {
		return nil, err
	}
	lists := vec.New(types.Array(types.Struct(f.Fields()...)))
	found := &vec.Batch{Columns: lists.Children[0].Children}
	for _, key := range asked {
		rows, err := f.call(ctx, key)
		if err == nil {
			err = f.writer.Append(found, rows)
		}
		if err != nil {
			return nil, err
		}
		lists.Children[0].Len = found.Len
		lists.EndNested()
	}
	return lists.Array(), nil
}

func (*Function[Key, Row]) Close() error { return nil }

// BadAnswer is the error of a row that does not fit its table. To ask again would not help.
func BadAnswer(description string, cause error) error {
	return fault.Data("MALFORMED_RECORD_IN_PARSING", "cannot read a row of %s: %w", description, cause).
		WithHint("Declare the table's columns as it has them.")
}
