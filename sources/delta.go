package sources

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	deltasource "github.com/mbatch-engine/mbatch/internal/connectors/delta/source"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Delta reads one version of a Delta Lake table, as a static table.
type Delta struct {
	// Path is the table's folder.
	Path string
	// Options has any other option of the 'delta' connector, such as "versionAsOf".
	Options map[string]string
}

// Describe implements connector.Source.
func (d Delta) Describe() (connector.SourceInfo, error) { return d.source().Describe() }

// Open implements connector.Source.
func (d Delta) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	return d.source().Open(ctx, spec)
}

// InferSchema implements connector.SchemaInferrer.
func (d Delta) InferSchema(ctx context.Context, _ *time.Location) (*arrow.Schema, error) {
	return d.source().Schema(ctx)
}

// Estimate implements connector.Estimator.
func (d Delta) Estimate(ctx context.Context, spec connector.ReadSpec) (connector.Statistics, error) {
	return d.source().Estimate(ctx, spec)
}

func (d Delta) source() *deltasource.Source {
	return deltasource.New(options.Merge("the delta source", map[string]string{"path": d.Path}, d.Options))
}
