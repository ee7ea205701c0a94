package sink

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/avro"
	"github.com/mbatch-engine/mbatch/internal/format/csv"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/options"
)

var formatNames = []string{"json", "csv", "avro", "raw"}

// appendRow appends row i of a batch as a key or a value. It is safe for concurrent use.
type appendRow = func(dst []byte, b *vec.Batch, i int) []byte

// recordFormat is the format of keys or of values, with its options read.
type recordFormat struct {
	name string
	// named says that a reader finds each field by its name, and so does not mind others beside it.
	named bool
	// check says why the format cannot hold the fields, or returns nil.
	check func(fields []types.Field) error
	// bind returns the encoding of the fields. The subject is their name in a schema registry.
	bind func(ctx context.Context, subject string, fields []types.Field, zone *time.Location) (appendRow, error)
}

func readFormat(set *options.Set, name, schemaOption string) recordFormat {
	switch name {
	case "csv":
		return csvFormat(set)
	case "avro":
		return avroFormat(set, schemaOption)
	case "raw":
		return rawFormat()
	default:
		return jsonFormat(set)
	}
}

func jsonFormat(set *options.Set) recordFormat {
	style := json.ReadStyle(set, json.Sink)
	return recordFormat{
		name: "json", named: true,
		check: func([]types.Field) error { return nil },
		bind: func(_ context.Context, _ string, fields []types.Field, zone *time.Location) (appendRow, error) {
			return style.NewWriter(types.Struct(fields...), zone).AppendRow, nil
		},
	}
}

func csvFormat(set *options.Set) recordFormat {
	style := csv.ReadStyle(set, csv.Sink)
	if set.Bool("header", false) {
		set.Fail("header", "a Kafka record is one row with no lines above it")
	}
	return recordFormat{
		name: "csv",
		check: func(fields []types.Field) error {
			if slices.ContainsFunc(fields, func(field types.Field) bool { return field.Type.IsNested() }) {
				return errors.New("a cell holds one plain value")
			}
			return nil
		},
		bind: func(_ context.Context, _ string, _ []types.Field, zone *time.Location) (appendRow, error) {
			return style.NewWriter(zone).AppendRow, nil
		},
	}
}

func avroFormat(set *options.Set, schemaOption string) recordFormat {
	publisher := avro.ReadPublisher(set, schemaOption)
	return recordFormat{
		name: "avro", named: true,
		check: func(fields []types.Field) error { return avro.Check(types.Struct(fields...)) },
		bind: func(ctx context.Context, subject string, fields []types.Field, _ *time.Location) (appendRow, error) {
			return publisher.Register(ctx, subject, fields)
		},
	}
}

func rawFormat() recordFormat {
	return recordFormat{
		name: "raw",
		check: func(fields []types.Field) error {
			if len(fields) != 1 || !fields[0].Type.IsBytes() {
				return errors.New("it takes one STRING or BINARY column, which CAST or to_json can make")
			}
			return nil
		},
		bind: func(context.Context, string, []types.Field, *time.Location) (appendRow, error) {
			return func(dst []byte, b *vec.Batch, i int) []byte { return append(dst, b.Columns[0].Bytes(i)...) }, nil
		},
	}
}
