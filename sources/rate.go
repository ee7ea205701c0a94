package sources

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/generate/rate"
)

// Rate generates rows at a steady pace, with the columns timestamp TIMESTAMP and value BIGINT, counted from 0.
// Its clock starts with its checkpoint, so a query that was stopped catches up.
type Rate struct {
	// RowsPerSecond is the pace. The default is 1.
	RowsPerSecond int64
	// Options has any other option of the 'rate' connector: "numRows" ends the stream after so many.
	Options map[string]string
}

// Describe implements connector.Source.
func (r Rate) Describe() (connector.SourceInfo, error) { return r.source().Describe() }

// Open implements connector.Source.
func (r Rate) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	return r.source().Open(ctx, spec)
}

func (r Rate) source() connector.Source {
	fields := map[string]string{"rowsPerSecond": unlessZero(r.RowsPerSecond)}
	return rate.Connector.Source.Make(connectors.Table{Options: r.Options}, fields)
}
