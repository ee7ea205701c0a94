package sources

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/http"
)

// HTTP is a table that a query can ask by key, of a service that answers with JSON.
type HTTP struct {
	// URL has a {column} for each key, as in https://host/users/{id}.
	URL string
	// Options has any other option of the 'http' connector, such as "authorization" and "cacheSize".
	Options map[string]string
}

// Describe implements connector.Source.
func (h HTTP) Describe() (connector.SourceInfo, error) { return h.source().Describe() }

// Open implements connector.Source. It fails, since the table can only be asked by key.
func (h HTTP) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	return h.source().Open(ctx, spec)
}

// DescribeLookup implements connector.LookupSource.
func (h HTTP) DescribeLookup() ([]string, connector.LookupOptions) {
	return h.source().DescribeLookup()
}

// OpenLookup implements connector.LookupSource.
func (h HTTP) OpenLookup(ctx context.Context, spec connector.LookupSpec) (connector.Lookup, error) {
	return h.source().OpenLookup(ctx, spec)
}

func (h HTTP) source() connector.LookupSource {
	return http.Connector.Source.Make(connectors.Table{Options: h.Options}, map[string]string{"url": h.URL}).(connector.LookupSource)
}
