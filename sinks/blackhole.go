package sinks

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/blackhole"
)

// Blackhole discards its rows, for measuring a query without a sink.
type Blackhole struct{}

// Describe implements connector.Sink.
func (Blackhole) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	return blackhole.Sink{}.Describe(schema, mode)
}

// Open implements connector.Sink.
func (Blackhole) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	return blackhole.Sink{}.Open(ctx, spec)
}
