package sources

import (
	"context"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/file"
)

// Files reads a file, a folder or a glob. As a stream it reads each file once, the oldest first.
// Names that start with _ or . are left out, so write a file under such a name and then rename it.
type Files struct {
	Path   string
	Format string // such as "json", "csv", "parquet" or "avro"; it has no default
	// Static makes it a table that is read once, and whose columns can be inferred. Session.Read sets it.
	Static bool
	// MaxFilesPerTrigger bounds the files of one batch. The default is no bound.
	MaxFilesPerTrigger int
	// Options has any other option of the 'file' connector, such as "header" or "timestampFormat".
	Options map[string]string
}

// Describe implements connector.Source.
func (f Files) Describe() (connector.SourceInfo, error) {
	return f.source().Describe()
}

// Open implements connector.Source.
func (f Files) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	return f.source().Open(ctx, spec)
}

// InferSchema implements connector.SchemaInferrer.
func (f Files) InferSchema(ctx context.Context, zone *time.Location) (*arrow.Schema, error) {
	return f.source().(connector.SchemaInferrer).InferSchema(ctx, zone)
}

// Estimate implements connector.Estimator.
func (f Files) Estimate(ctx context.Context, spec connector.ReadSpec) (connector.Statistics, error) {
	return f.source().(connector.Estimator).Estimate(ctx, spec)
}

func (f Files) source() connector.Source {
	fields := map[string]string{"path": f.Path, "format": f.Format}
	if f.Static {
		fields["static"] = "true"
	}
	if f.MaxFilesPerTrigger != 0 {
		fields["maxFilesPerTrigger"] = strconv.Itoa(f.MaxFilesPerTrigger)
	}
	return file.Connector.Source.Make(connectors.Table{Options: f.Options}, fields)
}
