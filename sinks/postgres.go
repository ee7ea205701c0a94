package sinks

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/postgres"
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
	return p.sink().Describe(schema, mode)
}

// Open implements connector.Sink.
func (p Postgres) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	return p.sink().Open(ctx, spec)
}

func (p Postgres) sink() connector.Sink {
	return postgres.Connector.Sink.Make(connectors.Table{Options: p.Options, PrimaryKey: p.PrimaryKey}, map[string]string{"url": p.URL, "table": p.Table})
}
