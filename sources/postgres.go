package sources

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/postgres"
)

// Postgres is a PostgreSQL table, which a query can read once or ask by key.
type Postgres struct {
	// URL is as in postgres://user:password@host:5432/database.
	URL string
	// Table is "table" or "schema.table", in its own letter case.
	Table string
	// Options has any other option of the 'postgres' connector, such as "cacheSize".
	Options map[string]string
}

// Describe implements connector.Source.
func (p Postgres) Describe() (connector.SourceInfo, error) { return p.source().Describe() }

// Open implements connector.Source.
func (p Postgres) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	return p.source().Open(ctx, spec)
}

// InferSchema implements connector.SchemaInferrer.
func (p Postgres) InferSchema(ctx context.Context, zone *time.Location) (*arrow.Schema, error) {
	return p.source().(connector.SchemaInferrer).InferSchema(ctx, zone)
}

// DescribeLookup implements connector.LookupSource.
func (p Postgres) DescribeLookup() ([]string, connector.LookupOptions) {
	return p.source().DescribeLookup()
}

// OpenLookup implements connector.LookupSource.
func (p Postgres) OpenLookup(ctx context.Context, spec connector.LookupSpec) (connector.Lookup, error) {
	return p.source().OpenLookup(ctx, spec)
}

// Estimate implements connector.Estimator.
func (p Postgres) Estimate(ctx context.Context, spec connector.ReadSpec) (connector.Statistics, error) {
	return p.source().(connector.Estimator).Estimate(ctx, spec)
}

func (p Postgres) source() connector.LookupSource {
	return postgres.Connector.Source.Make(connectors.Table{Options: p.Options}, map[string]string{"url": p.URL, "table": p.Table}).(connector.LookupSource)
}
