package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/offsets"
)

const strategyOption = "startingOffsetsByTimestampStrategy"

// bound is where reading starts or ends. Its values are times in milliseconds, or else offsets,
// among which wire.Earliest and wire.Latest have the numbers that Spark's JSON gives them.
type bound struct {
	option, text string // as the user gave it; "" for no bound
	byTime       bool
	all          int64
	each         wire.Offsets // nil if all holds for every partition
}

func (b bound) String() string { return b.option + "=" + b.text }

// readBound reads the "starting" or "ending" options. Of several, Spark takes the last in this list.
func readBound(set *options.Set, side string) bound {
	var result bound
	for _, form := range []struct {
		suffix string
		parse  func(string) (bound, error)
	}{
		{"Offsets", func(text string) (bound, error) { return parseOffsets(text, side == "ending") }},
		{"OffsetsByTimestamp", parseTimes},
		{"Timestamp", parseTime},
	} {
		name := side + form.suffix
		if text, given := set.Lookup(name); given {
			result = options.Parse(set, name, form.parse)
			result.option, result.text = name, text
		}
	}
	return result
}

func parseOffsets(text string, ending bool) (bound, error) {
	least, words := wire.Earliest, "earliest, latest"
	if ending {
		least, words = wire.Latest, "latest"
	}
	switch {
	case strings.EqualFold(text, "latest"):
		return bound{all: wire.Latest}, nil
	case strings.EqualFold(text, "earliest") && !ending:
		return bound{all: wire.Earliest}, nil
	}
	each, ok := parsePerPartition(text, least)
	if !ok {
		return bound{}, fmt.Errorf(`it must be %s or JSON such as {"orders":{"0":23,"1":-1}}`, words)
	}
	return bound{each: each}, nil
}

func parseTimes(text string) (bound, error) {
	each, ok := parsePerPartition(text, 0)
	if !ok {
		return bound{}, errors.New(`it must be JSON with milliseconds since 1970, such as {"orders":{"0":1700000000000}}`)
	}
	return bound{byTime: true, each: each}, nil
}

func parseTime(text string) (bound, error) {
	millis, err := strconv.ParseInt(text, 10, 64)
	if instant, notTime := time.Parse(time.RFC3339, text); notTime == nil {
		millis, err = instant.UnixMilli(), nil
	}
	if err != nil || millis < 0 {
		return bound{}, fmt.Errorf("'%s' is not milliseconds since 1970, or a time such as 2026-01-31T00:00:00Z", text)
	}
	return bound{byTime: true, all: millis}, nil
}

func parsePerPartition(text string, least int64) (wire.Offsets, bool) {
	var topics map[string]map[int32]*int64
	if json.Unmarshal([]byte(text), &topics) != nil {
		return nil, false
	}
	each := wire.Offsets{}
	for topic, values := range topics {
		for index, value := range values {
			if index < 0 || value == nil || *value < least {
				return nil, false
			}
			each[wire.Partition{Topic: topic, Index: index}] = *value
		}
	}
	return each, len(each) > 0
}

// values returns the bound's value for each of the partitions that it covers.
func (b bound) values(partitions []wire.Partition) wire.Offsets {
	if b.each != nil {
		return maps.Clone(b.each)
	}
	return wire.Each(partitions, b.all)
}

// of returns the bound's value for one partition.
func (b bound) of(p wire.Partition) int64 {
	if b.each != nil {
		return b.each[p]
	}
	return b.all
}

// check reports JSON that does not name exactly the partitions that are read.
func (b bound) check(partitions []wire.Partition) error {
	named := slices.SortedFunc(maps.Keys(b.each), comparePartitions)
	if b.each == nil || slices.Equal(named, partitions) {
		return nil
	}
	class := "KAFKA_START_OFFSET_DOES_NOT_MATCH_ASSIGNED"
	if b.byTime {
		class = "KAFKA_TIMESTAMP_OFFSET_DOES_NOT_MATCH_ASSIGNED"
	}
	return b.mistake(class, "it names the partitions %s, but the source reads %s", listOf(named), listOf(partitions)).
		WithHint("Name each partition that is read, and no other.")
}

func (b bound) mistake(class, format string, args ...any) *fault.Error {
	err := fault.Script(class, "option '%s': %s", b.option, fmt.Sprintf(format, args...))
	err.Option = b.option
	return err
}

// listOf names some partitions, and counts the rest.
func listOf(partitions []wire.Partition) string {
	const shown = 20
	if len(partitions) > shown {
		return fmt.Sprintf("%v and %d more", partitions[:shown], len(partitions)-shown)
	}
	return fmt.Sprint(partitions)
}

// resolve turns b into offsets. A partition with no record at or after its time gets -1.
func (r *reader) resolve(ctx context.Context, b bound, partitions []wire.Partition) (wire.Offsets, error) {
	values, unknown := b.values(partitions), wire.Offsets{}
	for _, p := range partitions {
		if value, ok := values[p]; ok && (b.byTime || value < 0) {
			unknown[p] = value
		}
	}
	found, err := r.client.ListOffsets(ctx, r.topics, r.isolationFor(b), unknown)
	maps.Copy(values, found)
	return values, err
}

// isolationFor lets a search by time see past an open transaction, where it would otherwise find no record.
func (r *reader) isolationFor(b bound) wire.Isolation {
	if b.byTime {
		return wire.ReadUncommitted
	}
	return r.isolation
}

func (r *reader) Start(ctx context.Context) (position offsets.Position, err error) {
	err = r.retry(ctx, "find the starting offsets in Kafka", func() error {
		position, err = r.tryStart(ctx)
		return err
	})
	return position, err
}

func (r *reader) tryStart(ctx context.Context) (offsets.Position, error) {
	if err := cmp.Or(r.start.check(r.partitions), r.end.check(r.partitions)); err != nil {
		return nil, err
	}
	// The ends come first, so that a record written between the two requests is not passed over.
	latest, err := r.client.ListOffsets(ctx, r.topics, r.isolationFor(r.start), wire.Each(r.partitions, wire.Latest))
	if err != nil {
		return nil, err
	}
	starts, err := r.resolve(ctx, r.start, r.partitions)
	if err != nil {
		return nil, err
	}
	if err := r.findEnds(ctx); err != nil {
		return nil, err
	}
	position := offsets.Position{}
	for _, p := range r.partitions {
		if position[p.String()], err = r.startOf(p, starts[p], latest[p]); err != nil {
			return nil, err
		}
		if epoch := r.topics.Epoch(p); epoch != wire.NoEpoch && position[p.String()] <= latest[p] {
			position[epochNote(p.String())] = encodeEpoch(epoch, position[p.String()])
		}
		if id := identity(r.topics[p.Topic]); id != 0 {
			position[identityNote(p.Topic)] = id
		}
	}
	return position, nil
}

func (r *reader) startOf(p wire.Partition, resolved, latest int64) (int64, error) {
	if resolved < 0 && !r.startAtLatest {
		return 0, r.start.mistake("", "partition %s has no record at or after that time", p).
			WithHint("Set '%s' to 'latest' to start such a partition at its end.", strategyOption)
	}
	if resolved < 0 {
		return latest, nil
	}
	if end, bounded := r.ends[p]; bounded && end < resolved {
		return 0, r.end.mistake("RESOLVED_START_OFFSET_GREATER_THAN_END_OFFSET",
			"partition %s would end at offset %d, before its start at %d", p, end, resolved)
	}
	return resolved, nil
}

// findEnds fills in r.ends for the partitions that lack one. One whose ending time has not come goes without.
// Call it after listing the latest offsets: all records below those are then before that time.
func (r *reader) findEnds(ctx context.Context) error {
	if r.end.option == "" {
		return nil
	}
	open := slices.DeleteFunc(slices.Clone(r.partitions), func(p wire.Partition) bool {
		_, known := r.ends[p]
		return known
	})
	if len(r.ends) > 0 && !r.end.byTime { // partitions made since have nothing before the end
		maps.Copy(r.ends, wire.Each(open, 0))
		return nil
	}
	if len(r.ends) == 0 && !r.end.byTime { // a query that resumes has not been through Start
		if err := r.end.check(r.partitions); err != nil {
			return err
		}
	}
	found, err := r.resolve(ctx, r.end, open)
	if err != nil {
		return err
	}
	for _, p := range open {
		if found[p] >= 0 {
			r.ends[p] = found[p]
		}
	}
	return nil
}
