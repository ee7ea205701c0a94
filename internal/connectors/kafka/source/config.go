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
		static:         set.Bool("static"),
		startAtLatest:  set.Choice(strategyOption) == "latest",
		failOnDataLoss: set.Bool("failOnDataLoss"),
		group:          set.String("kafka.group.id"),
		metadataAge:    time.Duration(set.Int("kafka.metadata.max.age.ms")) * time.Millisecond,
		maxOffsets:     set.Int("maxOffsetsPerTrigger"),
		minOffsets:     set.Int("minOffsetsPerTrigger"),
		maxDelay:       set.Duration("maxTriggerDelay"),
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
	if set.Choice("kafka.isolation.level") == "read_committed" {
		c.isolation = wire.ReadCommitted
	}
	if c.maxOffsets > 0 && c.minOffsets > c.maxOffsets {
		set.Fail("minOffsetsPerTrigger", "%d is more than maxOffsetsPerTrigger, %d", c.minOffsets, c.maxOffsets)
	}
	set.Bool("includeHeaders")
	c.readFormats(set)
	return c, set.Err()
}

func (c *config) readFormats(set *options.Set) {
	c.value, c.formatName = formats.ReadValues.Read(set, "format"), set.Choice("format")
	_, c.formatGiven = set.Lookup("format")
	if c.keyColumns = options.SplitList(set.String("keyColumns")); len(c.keyColumns) > 0 {
		c.key = formats.ReadKeys.Read(set, "keyFormat")
	} else if _, given := set.Lookup("keyFormat"); given {
		set.Fail("keyFormat", "it needs 'keyColumns', the columns that the key holds")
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
