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

// ReadProperties returns the table properties among a sink's options, spelt as other programs expect them.
func ReadProperties(set *options.Set) map[string]string {
	flag := func(name string) string { return strconv.FormatBool(set.Bool(name, false)) }
	number := func(least int64) func(string) string {
		return func(name string) string { return strconv.FormatInt(set.Int(name, 0, least), 10) }
	}
	interval := func(name string) string {
		return spellInterval(options.Parse(set, name, 0, func(text string) (time.Duration, error) {
			return options.ParseDuration(strings.TrimPrefix(strings.ToLower(text), "interval "))
		}))
	}
	properties := map[string]string{}
	for name, read := range map[string]func(string) string{
		appendOnly: flag, logCleanup: flag, checkpointInterval: number(1), indexedColumns: number(-1),
		fileRetention: interval, logRetention: interval,
	} {
		if _, given := set.Lookup(name); given {
			properties[name] = read(name)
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
