// Package file is the connector for folders of files, local or on S3.
package file

import (
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/connectors/file/source"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Connector is the declaration.
var Connector = &connectors.Connector{
	Name:   "file",
	Can:    connectors.Stream | connectors.Static | connectors.Filters | connectors.Limits | connectors.Statistics | connectors.ExactlyOnce | connectors.Overwrite | connectors.Partitions,
	Manual: "[Reading](files.md), [writing](file-sinks.md), [formats](formats.md), [S3](s3.md)",
	Source: &connectors.Side[connector.Source]{
		Title: "the file source", Options: source.Options,
		New: func(set *options.Set, _ connectors.Table) connector.Source { return source.New(set) },
	},
	Sink: &connectors.Side[connector.Sink]{
		Title: "the file sink", Options: sink.Options,
		New: func(set *options.Set, t connectors.Table) connector.Sink {
			return connectors.SinkFuncs{Options: set, Columns: t.PartitionBy, DescribeFunc: sink.Describe, OpenFunc: sink.Open}
		},
	},
}
