package rate

import (
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Connector is the declaration.
var Connector = &connectors.Connector{
	Name:   "rate",
	Can:    connectors.Stream,
	Manual: "[Below](connectors.md#small-connectors)",
	Source: &connectors.Side[connector.Source]{
		Title: "the rate source", Options: declared,
		New: func(set *options.Set, _ connectors.Table) connector.Source { return New(set) },
	},
}

var declared = options.List{
	{Name: "rowsPerSecond", Type: options.Integer, Default: "1", Least: 1, Help: "The pace"},
	{Name: "numRows", Type: options.Integer, Otherwise: "no end", Help: "Ends the stream. A drained run reads them all at once."},
	{
		Name: "numPartitions", Type: options.Integer, Default: "1", Least: 1,
		Help: "Spark's. It has no effect, since all workers share the one partition.",
	},
}
