// Package offsets says how far a query has read its sources.
package offsets

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Position is the next offset to read in each partition of one source.
// The source names its partitions: a Kafka partition is "topic:3", and a file is "./" and its name within the table's folder.
type Position map[string]int64

// NotePrefix starts the name of an entry of a Position that is not a partition, but a number that the source keeps
// with its offsets, such as the identity of a Kafka topic. Empty ranges set it. It is stored, and never shown.
const NotePrefix = "#note:"

// VersionNote holds the version of a source's own layout of its partitions and notes. Only the source knows that layout.
// A source that changes it sets this note with its next step, and goes on reading positions of earlier versions.
const VersionNote = NotePrefix + "version"

// Version returns that of the position's layout. It is 1 until a source says otherwise.
func (p Position) Version() int64 { return max(p[VersionNote], 1) }

// IsNote reports whether name is that of a note, and not of a partition.
func IsNote(name string) bool { return strings.HasPrefix(name, NotePrefix) }

// Range is the part of one partition that an epoch reads: the offsets from From up to, but not including, To.
type Range struct {
	Partition string `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	// Lag is how many offsets past To could have been read when the range was planned.
	// A partition with lag holds the watermark back to its own event time.
	Lag int64 `json:"lag,omitempty"`
}

// Step is what an epoch does to the Position of one source.
type Step struct {
	// Ranges has each partition at most once. An empty range is not read, but still moves its partition to To.
	Ranges []Range `json:"ranges,omitempty"`
	// Forget lists partitions that no longer exist, so that a Position does not grow with a query's age.
	Forget []string `json:"forget,omitempty"`
}

// Len returns the number of offsets that the step reads.
func (s Step) Len() int64 {
	var total int64
	for _, r := range s.Ranges {
		total += r.To - r.From
	}
	return total
}

// Lag returns the number of offsets that the step leaves unread in the partitions of its ranges.
func (s Step) Lag() int64 {
	var total int64
	for _, r := range s.Ranges {
		total += r.Lag
	}
	return total
}

// Apply moves p past the step.
func (p Position) Apply(step Step) {
	for _, partition := range step.Forget {
		delete(p, partition)
	}
	for _, r := range step.Ranges {
		p[r.Partition] = r.To
	}
}

// String lists the first few partitions with their offsets.
func (p Position) String() string {
	const most = 8
	partitions := slices.DeleteFunc(slices.Sorted(maps.Keys(p)), IsNote)
	var parts []string
	for _, partition := range partitions[:min(len(partitions), most)] {
		parts = append(parts, fmt.Sprintf("%s@%d", partition, p[partition]))
	}
	if len(partitions) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(partitions)-most))
	}
	return strings.Join(parts, " ")
}

// ByTopic returns the offsets of partitions named "topic:3" by topic and then by number, as Spark writes them.
func (p Position) ByTopic() map[string]map[string]int64 {
	topics := map[string]map[string]int64{}
	for partition, offset := range p {
		if colon := strings.LastIndexByte(partition, ':'); colon >= 0 && !IsNote(partition) {
			topic := partition[:colon]
			if topics[topic] == nil {
				topics[topic] = map[string]int64{}
			}
			topics[topic][partition[colon+1:]] = offset
		}
	}
	return topics
}
