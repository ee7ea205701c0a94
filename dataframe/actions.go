package dataframe

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/table"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// Err returns the first error on the way to the DataFrame, or nil.
func (df DataFrame) Err() error {
	_, _, err := session.Frame(df).Parts()
	return err
}

// IsStreaming reports whether the DataFrame reads a stream.
func (df DataFrame) IsStreaming() bool {
	_, relation, err := session.Frame(df).Parts()
	return err == nil && logical.IsStreaming(relation.Node)
}

// Schema returns the names and types of the columns, and which of them Spark would call nullable.
func (df DataFrame) Schema() (*arrow.Schema, error) {
	_, relation, err := session.Frame(df).Parts()
	if err != nil {
		return nil, err
	}
	described := logical.Schema(relation.Node)
	fields := types.ArrowSchema(described).Fields()
	for i := range fields {
		fields[i].Nullable = !described[i].NotNull
	}
	return arrow.NewSchema(fields, nil), nil
}

func (df DataFrame) fields() ([]types.Field, error) {
	_, relation, err := session.Frame(df).Parts()
	if err != nil {
		return nil, err
	}
	return logical.Fields(relation.Node.Columns()), nil
}

// Explain returns the optimised plan. For a stream it says what state each step keeps, and what evicts that.
func (df DataFrame) Explain() (string, error) {
	s, relation, err := session.Frame(df).Parts()
	if err != nil {
		return "", err
	}
	return s.Explain(session.Result{Rows: relation})
}

// CreateOrReplaceTempView gives the DataFrame a name in its session, for SQL.
func (df DataFrame) CreateOrReplaceTempView(name string) error {
	s, relation, err := session.Frame(df).Parts()
	if err == nil {
		s.AddView(name, relation)
	}
	return err
}

// Show prints the first n rows of a DataFrame that reads no stream, as a table. For a stream, use sinks.Console.
func (df DataFrame) Show(ctx context.Context, n int) error {
	s, _, err := session.Frame(df).Parts()
	if err != nil {
		return err
	}
	if n < 1 {
		return fault.Script("INVALID_PARAMETER_VALUE", "Show needs at least one row, not %d", n)
	}
	// One more row tells whether some were left out.
	return df.Limit(max(n, n+1)).run(ctx, func(fields []types.Field, zone *time.Location) format.FileEncoder {
		return table.Style{MaxRows: n}.NewEncoder(s.Settings().Stdout, fields, zone)
	})
}

// Collect runs a DataFrame that reads no stream, and returns all its rows. The records are the caller's to keep,
// and need no Release.
func (df DataFrame) Collect(ctx context.Context) ([]arrow.Record, error) {
	var records []arrow.Record
	err := df.run(ctx, func(fields []types.Field, _ *time.Location) format.FileEncoder {
		schema := types.ArrowSchema(fields)
		return relay.Func(func(b *vec.Batch) error {
			own := vec.NewBatch(types.Of(fields))
			own.AppendRange(b, 0, b.Len)
			records = append(records, own.Record(schema))
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// CollectAs is Collect into Go values, as in CollectAs[Order](ctx, df). It is Spark's df.as[Order].collect().
// It is not a method, because a Go method cannot have a type parameter.
func CollectAs[T any](ctx context.Context, df DataFrame) ([]T, error) {
	fields, err := df.fields()
	if err != nil {
		return nil, err
	}
	reader, err := gotype.NewRowReader[T](fields)
	if err != nil {
		return nil, err
	}
	var values []T
	err = df.run(ctx, func([]types.Field, *time.Location) format.FileEncoder {
		return relay.Func(func(b *vec.Batch) (err error) {
			values, err = reader.AppendAll(values, b)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// run hands the rows of a static DataFrame, in order, to the encoder that begin makes.
func (df DataFrame) run(ctx context.Context, begin func([]types.Field, *time.Location) format.FileEncoder) error {
	return df.WriteTo(relay.Sink{Description: "result", Begin: func(epoch relay.Epoch) format.FileEncoder {
		return begin(epoch.Fields, epoch.Zone)
	}}).Run(ctx)
}
