package nexmark

import (
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Connector is the declaration.
var Connector = &connectors.Connector{
	Name:   "nexmark",
	Can:    connectors.Stream,
	Manual: "[Below](connectors.md#nexmark)",
	Source: &connectors.Side[connector.Source]{
		Title: "the nexmark source", Options: declared,
		New: func(set *options.Set, _ connectors.Table) connector.Source { return New(set) },
	},
}

const defaultStart = "2025-01-01T00:00:00Z"

var declared = options.List{
	{Name: "table", Required: true, Choices: slices.Sorted(maps.Keys(tables)), Help: "Which of the three to read"},
	{
		Name: "numEvents", Type: options.Integer, Otherwise: "no end",
		Help: "Counts the events of all three tables. A drained run reads them all at once.",
	},
	{Name: "seed", Type: options.Integer, Default: "0", Help: "Chooses the random values"},
	{Name: "startTime", Default: defaultStart, Help: "The first `dateTime`. Times are in order, and in whole milliseconds."},
	{Name: "eventsPerSecond", Type: options.Integer, Default: "10000", Least: 1, Help: "How many events a second of `dateTime` holds"},
	{
		Name: "paced", Type: options.Boolean, Default: "false",
		Help: "With `true`, `eventsPerSecond` is also the pace by the clock, as for `rate`. With neither a pace nor an end, a run cannot be drained.",
	},
}
