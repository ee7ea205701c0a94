// Package kafka is the connector for Kafka topics.
package kafka

import (
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/sink"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/source"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Connector is the declaration.
var Connector = &connectors.Connector{
	Name:   "kafka",
	Can:    connectors.Stream | connectors.Static | connectors.ExactlyOnce | connectors.Changes,
	Manual: "[Kafka](kafka.md), [formats](formats.md)",
	Source: &connectors.Side[connector.Source]{
		Title: "the kafka source", Options: source.Options,
		New: func(set *options.Set, _ connectors.Table) connector.Source { return source.New(set) },
	},
	Sink: &connectors.Side[connector.Sink]{
		Title: "the kafka sink", Options: sink.Options,
		New: func(set *options.Set, t connectors.Table) connector.Sink {
			return connectors.SinkFuncs{Options: set, Columns: t.PrimaryKey, DescribeFunc: sink.Describe, OpenFunc: sink.Open}
		},
	},
}
