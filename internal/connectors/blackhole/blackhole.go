// Package blackhole is the sink that discards its rows.
package blackhole

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Connector is the declaration.
var Connector = &connectors.Connector{
	Name: "blackhole", Can: connectors.Changes,
	Manual: "[Below](connectors.md#small-connectors)",
	Sink: &connectors.Side[connector.Sink]{
		Title: "the blackhole sink",
		New:   func(set *options.Set, t connectors.Table) connector.Sink { return Sink{t.PrimaryKey, set.Err()} },
	},
}

// Sink is a connector.Sink. Its zero value has no key.
type Sink struct {
	key []string // lets it stand in for a sink that keeps rows by key
	err error
}

func (s Sink) Describe(*arrow.Schema, connector.OutputMode) (connector.SinkInfo, error) {
	return connector.SinkInfo{Description: "blackhole", Key: s.key}, s.err
}

func (s Sink) Open(context.Context, connector.WriteSpec) (connector.Output, error) {
	return discard{}, s.err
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
