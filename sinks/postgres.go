package sinks

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	postgressink "github.com/mbatch-engine/mbatch/internal/connectors/postgres/sink"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Postgres writes to a PostgreSQL table, each batch's rows and offsets in one transaction. It creates a missing table.
type Postgres struct {
	// URL is as in postgres://user:password@host:5432/database.
	URL string
	// Table is "table" or "schema.table", in its own letter case.
	Table string
	// PrimaryKey names the columns by which rows are replaced and deleted. The update and changelog modes need it.
	PrimaryKey []string
	// Options has any other option of the 'postgres' connector, such as "mergeSchema".
	Options map[string]string
}

// Describe implements connector.Sink.
func (p Postgres) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	return postgressink.Describe(p.options(), p.PrimaryKey, schema, mode)
}

// Open implements connector.Sink.
func (p Postgres) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	return postgressink.Open(ctx, p.options(), p.PrimaryKey, spec)
}

func (p Postgres) options() *options.Set {
	return options.Merge("the postgres sink", map[string]string{"url": p.URL, "table": p.Table}, p.Options)
}
