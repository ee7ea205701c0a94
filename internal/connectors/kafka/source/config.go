package source

import (
	"context"
	"log/slog"
	"time"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/formats"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// config is a source's options, checked.
type config struct {
	connection     connection.Settings
	selection      selection
	start, end     bound
	static         bool
	startAtLatest  bool // where a starting time has no record after it
	failOnDataLoss bool
	isolation      wire.Isolation
	group          string
	metadataAge    time.Duration

	maxOffsets, minOffsets int64 // 0 for no limit
	maxDelay               time.Duration

	mode        format.Mode
	value, key  format.RecordFormat
	keyColumns  []string
	formatName  string
	formatGiven bool
}

func readConfig(set *options.Set) (*config, error) {
	c := &config{
		connection:     connection.Read(set),
		selection:      readSelection(set),
		start:          readBound(set, "starting"),
		end:            readBound(set, "ending"),
		static:         set.Bool("static", false),
		startAtLatest:  set.Choice(strategyOption, "error", "error", "latest") == "latest",
		failOnDataLoss: set.Bool("failOnDataLoss", true),
		group:          set.String("kafka.group.id", ""),
		metadataAge:    time.Duration(set.Int("kafka.metadata.max.age.ms", 1000, 0)) * time.Millisecond,
		maxOffsets:     set.Int("maxOffsetsPerTrigger", 0, 1),
		minOffsets:     set.Int("minOffsetsPerTrigger", 0, 0),
		maxDelay:       set.Duration("maxTriggerDelay", 15*time.Minute),
		mode:           format.ReadMode(set, format.FailFast),
	}
	if c.start.option == "" {
		c.start = bound{option: "startingOffsets", text: "earliest", all: wire.Earliest}
	}
	if c.static {
		c.group = "" // nothing is ever committed
		if c.start.each == nil && !c.start.byTime && c.start.all == wire.Latest {
			set.Fail(c.start.option, "a static table that starts at the latest offsets has no rows")
		}
	}
	if set.Choice("kafka.isolation.level", "read_committed", "read_committed", "read_uncommitted") == "read_committed" {
		c.isolation = wire.ReadCommitted
	}
	if c.maxOffsets > 0 && c.minOffsets > c.maxOffsets {
		set.Fail("minOffsetsPerTrigger", "%d is more than maxOffsetsPerTrigger, %d", c.minOffsets, c.maxOffsets)
	}
	set.Bool("includeHeaders", true) // Spark's; here headers are read if a column asks for them
	c.readFormats(set)
	return c, set.Err()
}

func (c *config) readFormats(set *options.Set) {
	name := set.String("format", "json")
	c.value, c.formatName = formats.Values(set, name), name
	_, c.formatGiven = set.Lookup("format")
	c.keyColumns = options.SplitList(set.String("keyColumns", ""))
	keyName, given := set.Lookup("keyFormat")
	switch {
	case given && len(c.keyColumns) == 0:
		set.Fail("keyFormat", "it needs 'keyColumns', the columns that the key holds")
	case given:
		c.key = formats.Keys(set, set.Choice("keyFormat", keyName, formats.RecordNames()...))
	case len(c.keyColumns) > 0:
		c.key = formats.Keys(set, name)
	}
}

// connectFormats checks the systems that the formats rely on.
func (c *config) connectFormats(ctx context.Context, log *slog.Logger) error {
	for _, f := range []format.RecordFormat{c.value, c.key} {
		if remote, ok := f.(format.Remote); ok {
			if err := remote.Connect(ctx, log); err != nil {
				return err
			}
		}
	}
	return nil
}
