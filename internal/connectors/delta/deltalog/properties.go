package deltalog

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// The table properties that mbatch goes by.
const (
	appendOnly         = "delta.appendOnly"
	checkpointInterval = "delta.checkpointInterval"
	indexedColumns     = "delta.dataSkippingNumIndexedCols"
	statsColumns       = "delta.dataSkippingStatsColumns"
	changeDataFeed     = "delta.enableChangeDataFeed"
	fileRetention      = "delta.deletedFileRetentionDuration"
	logCleanup         = "delta.enableExpiredLogCleanup"
	logRetention       = "delta.logRetentionDuration"
)

const day = 24 * time.Hour

// PropertyOptions is for ReadProperties. The defaults are those of a table that has no such property.
var PropertyOptions = options.List{
	{
		Name: fileRetention, Type: options.Duration, Default: "7 days",
		Help: "How long a replaced file is kept. Make it longer than any reader's query.",
	},
	{Name: logRetention, Type: options.Duration, Default: "30 days", Help: "How long log entries are kept"},
	{Name: logCleanup, Type: options.Boolean, Default: "true", Help: "Whether older ones are deleted"},
	{Name: checkpointInterval, Type: options.Integer, Default: "10", Least: 1, Help: "Versions between checkpoints"},
	{Name: indexedColumns, Type: options.Integer, Default: "32", Least: -1, Help: "How many columns get statistics; -1 for all"},
	{Name: appendOnly, Type: options.Boolean, Default: "false", Help: "Refuse overwrites"},
}

// ReadProperties returns the table properties among a sink's options, spelt as other programs expect them.
func ReadProperties(set *options.Set) map[string]string {
	properties := map[string]string{}
	for _, o := range PropertyOptions {
		switch _, given := set.Lookup(o.Name); {
		case !given:
		case o.Type == options.Boolean:
			properties[o.Name] = set.Choice(o.Name)
		case o.Type == options.Integer:
			properties[o.Name] = strconv.FormatInt(set.Int(o.Name), 10)
		default:
			properties[o.Name] = spellInterval(options.Parse(set, o.Name, func(text string) (time.Duration, error) {
				return options.ParseDuration(strings.TrimPrefix(strings.ToLower(text), "interval "))
			}))
		}
	}
	return properties
}

func spellInterval(d time.Duration) string {
	count, unit := d.Milliseconds(), "milliseconds"
	for i, size := range []time.Duration{time.Second, time.Minute, time.Hour, day} {
		if d%size == 0 {
			count, unit = int64(d/size), []string{"seconds", "minutes", "hours", "days"}[i]
		}
	}
	return fmt.Sprintf("interval %d %s", count, unit)
}

// AppendOnly reports whether rows may not be replaced.
func (m *Metadata) AppendOnly() bool { return strings.EqualFold(m.Configuration[appendOnly], "true") }

// HasChangeDataFeed reports whether readers may ask for the table's changes.
func (m *Metadata) HasChangeDataFeed() bool {
	return strings.EqualFold(m.Configuration[changeDataFeed], "true")
}

// CheckpointInterval is the number of versions from one checkpoint to the next.
func (m *Metadata) CheckpointInterval() int64 { return max(m.number(checkpointInterval, 10), 1) }

// indexedColumns is how many columns get statistics.
func (m *Metadata) indexedColumns() int {
	if n := m.number(indexedColumns, 32); n >= 0 {
		return int(min(n, math.MaxInt32))
	}
	return math.MaxInt32
}

func (m *Metadata) number(name string, fallback int64) int64 {
	if n, err := strconv.ParseInt(m.Configuration[name], 10, 64); err == nil {
		return n
	}
	return fallback
}

// FileCutoff is the time before which a file must have been removed from the table to be deleted now.
func (m *Metadata) FileCutoff() time.Time { return m.cutoff(fileRetention, 7*day) }

// LogCutoff is the time before which versions need no longer be readable.
func (m *Metadata) LogCutoff() time.Time {
	if strings.EqualFold(m.Configuration[logCleanup], "false") {
		return time.Time{}
	}
	return m.cutoff(logRetention, 30*day)
}

// cutoff keeps everything for a retention that it cannot read.
func (m *Metadata) cutoff(name string, fallback time.Duration) time.Time {
	text, given := m.Configuration[name]
	if !given {
		return time.Now().Add(-fallback)
	}
	span, ok := datetime.ParseSpan(text)
	if !ok || span.Months != 0 || span.Micros < 0 {
		return time.Time{}
	}
	return time.UnixMicro(time.Now().UnixMicro() - span.Micros)
}
