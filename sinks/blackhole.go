package sinks

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
)

// Blackhole discards its rows, for measuring a query without a sink.
type Blackhole struct{}

// Describe implements connector.Sink.
func (Blackhole) Describe(*arrow.Schema, connector.OutputMode) (connector.SinkInfo, error) {
	return connector.SinkInfo{Description: "blackhole"}, nil
}

// Open implements connector.Sink.
func (Blackhole) Open(context.Context, connector.WriteSpec) (connector.Output, error) {
	return discard{}, nil
}

// discard is an output, its transactions and their writers.
type discard struct{}

func (discard) Begin(context.Context, connector.Epoch) (connector.Transaction, error) {
	return discard{}, nil
}

func (discard) NewWriter() (connector.Writer, error)    { return discard{}, nil }
func (discard) Write(arrow.Record, bool) error          { return nil }
func (discard) Prepare(context.Context) ([]byte, error) { return nil, nil }
func (discard) Abort()                                  {}
func (discard) Close() error                            { return nil }
