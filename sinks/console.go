package sinks

import (
	"context"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/console"
)

// Console prints each batch. After a crash, a batch may be printed again.
type Console struct {
	// Format is "table", the default, or "json": a line such as {"batch":0,"op":"insert","row":{...}} for each row.
	Format string
	// Out is where to print. The default is the standard output.
	Out io.Writer
	// Options has any other option of the 'console' connector: "numRows" and "truncate".
	Options map[string]string
}

// Describe implements connector.Sink.
func (c Console) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	return c.sink().Describe(schema, mode)
}

// Open implements connector.Sink.
func (c Console) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	return c.sink().Open(ctx, spec)
}

func (c Console) sink() connector.Sink {
	return console.Connector.Sink.Make(connectors.Table{Options: c.Options, Stdout: c.Out}, map[string]string{"format": c.Format})
}
