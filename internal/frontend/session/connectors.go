package session

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/runtime/statestore"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// connectorKind makes the source and sink of a 'connector'. It lacks the role that it cannot play.
type connectorKind struct {
	source func(given map[string]string) (connector.Source, error)
	sink   func(given map[string]string, d *declaration, s Settings) (connector.Sink, error)
}

var connectors = map[string]connectorKind{
	"kafka": {
		source: func(given map[string]string) (connector.Source, error) { return sources.Kafka{Options: given}, nil },
		sink: func(given map[string]string, d *declaration, _ Settings) (connector.Sink, error) {
			return sinks.Kafka{Options: given, PrimaryKey: d.primaryKey}, nil
		},
	},
	"file": {
		source: func(given map[string]string) (connector.Source, error) { return sources.Files{Options: given}, nil },
		sink: func(given map[string]string, d *declaration, _ Settings) (connector.Sink, error) {
			return sinks.Files{Options: given, PartitionBy: d.partitionBy}, nil
		},
	},
	"delta": {
		source: func(given map[string]string) (connector.Source, error) { return sources.Delta{Options: given}, nil },
		sink: func(given map[string]string, d *declaration, _ Settings) (connector.Sink, error) {
			return sinks.Delta{Options: given, PartitionBy: d.partitionBy}, nil
		},
	},
	"rate": {
		source: func(given map[string]string) (connector.Source, error) { return sources.Rate{Options: given}, nil },
	},
	"nexmark": {
		source: func(given map[string]string) (connector.Source, error) { return sources.Nexmark{Options: given}, nil },
	},
	"postgres": {
		source: func(given map[string]string) (connector.Source, error) { return sources.Postgres{Options: given}, nil },
		sink: func(given map[string]string, d *declaration, _ Settings) (connector.Sink, error) {
			return sinks.Postgres{Options: given, PrimaryKey: d.primaryKey}, nil
		},
	},
	"http": {
		source: func(given map[string]string) (connector.Source, error) { return sources.HTTP{Options: given}, nil },
	},
	"statestore": {source: statestore.New},
	"console": {
		sink: func(given map[string]string, d *declaration, s Settings) (connector.Sink, error) {
			return keyedSink{sinks.Console{Options: given, Out: s.Stdout}, d.primaryKey}, nil
		},
	},
	"blackhole": {
		sink: func(given map[string]string, d *declaration, _ Settings) (connector.Sink, error) {
			return keyedSink{sinks.Blackhole{}, d.primaryKey}, options.New("the blackhole sink", given).Err()
		},
	},
}

// declaration is the part of a CREATE TABLE that makes its source or sink.
type declaration struct {
	plan.Places
	connector       string
	mode            connector.OutputMode
	deadLetter      string
	maxBadShare     float64
	lateRows        string
	idleTimeout     time.Duration
	advanceWhenIdle bool
	refreshInterval time.Duration
	maxAhead        time.Duration // negative for the source's default
	partitionBy     []string
	primaryKey      []string
	options         map[string]string // those that are the connector's own
}

// tableOptions mean the same for every connector.
var tableOptions = []string{"connector", "outputMode", "deadLetter", "lateRows", "idleTimeout", "advanceWhenIdle", "maxEventTimeAhead",
	"refreshInterval", "maxBadShare"}

func declare(table *sql.CreateTable) (*declaration, error) {
	d := &declaration{
		Places:      plan.Places{Table: table.Pos, Options: map[string]fault.Pos{}},
		partitionBy: table.PartitionedBy, primaryKey: primaryKey(table.Schema), options: map[string]string{},
	}
	common := map[string]string{}
	for _, option := range table.Options {
		if _, given := d.Options[strings.ToLower(option.Key)]; given {
			return nil, fault.Script("DUPLICATE_KEY", "option '%s' is given twice", option.Key).At(option.Pos)
		}
		if err := refuseForeign(option); err != nil {
			return nil, err
		}
		d.Options[strings.ToLower(option.Key)] = option.Pos
		// A near miss is sent here too, to be told the right spelling.
		if fault.DidYouMean(option.Key, tableOptions) != "" {
			common[option.Key] = option.Value
		} else {
			d.options[option.Key] = option.Value
		}
	}
	set := options.New("table "+table.Name, common)
	names := slices.Sorted(maps.Keys(connectors))
	if d.connector = set.Choice("connector", "", names...); d.connector == "" {
		set.Fail("connector", "it is required, and is one of %s", strings.Join(names, ", "))
	}
	d.mode = connector.OutputMode(set.Choice("outputMode", "append", "append", "update", "complete", "changelog"))
	d.deadLetter, d.lateRows = set.String("deadLetter", ""), set.String("lateRows", "")
	if d.maxBadShare = options.Parse(set, "maxBadShare", 0, parseShare); d.maxBadShare > 0 && d.deadLetter == "" {
		set.Fail("maxBadShare", "it needs 'deadLetter', since without that the first bad row stops the query")
	}
	d.idleTimeout, d.advanceWhenIdle = set.Duration("idleTimeout", 0), set.Bool("advanceWhenIdle", false)
	if d.advanceWhenIdle && d.idleTimeout == 0 {
		set.Fail("advanceWhenIdle", "it needs 'idleTimeout', to say when the table is idle")
	}
	d.refreshInterval = set.Duration("refreshInterval", 0)
	d.maxAhead = options.Parse(set, "maxEventTimeAhead", -1, func(text string) (time.Duration, error) {
		if strings.EqualFold(text, "off") {
			return 0, nil
		}
		ahead, err := options.ParseDuration(text)
		return max(ahead, time.Microsecond), err
	})
	return d, d.Locate(set.Err())
}

func (d *declaration) source() (connector.Source, error) {
	kind := connectors[d.connector]
	if kind.source == nil {
		return nil, fault.Script("", "a %s table cannot be read", d.connector)
	}
	given, err := d.ownOptions(d.trySource, d.trySink)
	if err != nil {
		return nil, err
	}
	return kind.source(given)
}

func (d *declaration) sink(settings Settings) (connector.Sink, error) {
	kind := connectors[d.connector]
	if kind.sink == nil {
		return nil, fault.Script("", "a %s table cannot be written to", d.connector)
	}
	given, err := d.ownOptions(d.trySink, d.trySource)
	if err != nil {
		return nil, err
	}
	return kind.sink(given, d, settings)
}
