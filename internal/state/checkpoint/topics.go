package checkpoint

import (
	"maps"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/offsets"
)

// A topic whose name holds a secret is stored under a digest of that name.

// renamer gives topics other names in the records that have offsets. It returns copies.
type renamer func(topic string) string

func concealer(salt string) renamer {
	return func(topic string) string { return secret.Seal(salt, topic) }
}

func revealer(salt string, topics []string) renamer {
	return func(stored string) string {
		if place := slices.IndexFunc(topics, func(topic string) bool { return secret.Matches(salt, stored, topic) }); place >= 0 {
			return topics[place]
		}
		return stored
	}
}

// name takes "topic:3", and notes such as "#note:id:topic".
func (r renamer) name(partition string) string {
	parts, place := strings.Split(partition, ":"), 0
	if offsets.IsNote(partition) {
		place = 2
	}
	if place < len(parts) && len(parts) > 1 {
		parts[place] = r(parts[place])
	}
	return strings.Join(parts, ":")
}

func (r renamer) position(p offsets.Position) offsets.Position {
	if p == nil {
		return nil
	}
	renamed := make(offsets.Position, len(p))
	for partition, offset := range p {
		renamed[r.name(partition)] = offset
	}
	return renamed
}

func (r renamer) ranges(ranges []offsets.Range) []offsets.Range {
	ranges = slices.Clone(ranges)
	for i := range ranges {
		ranges[i].Partition = r.name(ranges[i].Partition)
	}
	return ranges
}

func mapValues[V any](m map[string]V, f func(V) V) map[string]V {
	m = maps.Clone(m)
	for key, value := range m {
		m[key] = f(value)
	}
	return m
}

func (r renamer) query(q *Query) *Query {
	renamed := *q
	renamed.Sources = mapValues(q.Sources, func(s deploy.Source) deploy.Source {
		if s.Kind == topicKind {
			s.Start = r.position(s.Start)
		}
		return s
	})
	return &renamed
}

// topicKind is the kind of source that has topics.
const topicKind = "kafka"

func (r renamer) plan(p *Plan, q *Query) *Plan {
	renamed := *p
	renamed.Steps = maps.Clone(p.Steps)
	for key, step := range p.Steps {
		if q.Sources[key].Kind == topicKind {
			step.Ranges, step.Forget = r.ranges(step.Ranges), slices.Clone(step.Forget)
			for i, partition := range step.Forget {
				step.Forget[i] = r.name(partition)
			}
			renamed.Steps[key] = step
		}
	}
	return &renamed
}

func (r renamer) commit(c *Commit) *Commit {
	renamed := *c
	renamed.Positions, renamed.SpoolRanges = mapValues(c.Positions, r.position), mapValues(c.SpoolRanges, r.ranges)
	renamed.EventTimes = mapValues(c.EventTimes, func(times EventTimes) EventTimes {
		times.Partitions = mapValues(times.Partitions, func(p map[string]int64) map[string]int64 { return r.position(p) })
		return times
	})
	return &renamed
}

// Reveal gives the topics that a query reads their names back, in what the log holds and goes on to read.
func (l *Log) Reveal(topics []string) {
	if l.topics = topics; l.Query == nil {
		return
	}
	r := revealer(l.Query.ID, topics)
	if l.Query = r.query(l.Query); l.Last != nil {
		l.Last = r.commit(l.Last)
	}
	for i, commit := range l.Prepared {
		l.Prepared[i] = r.commit(commit)
	}
}

// MarkerOffsets returns the positions of a commit as a sink's marker has them.
func (l *Log) MarkerOffsets(c *Commit) map[string]offsets.Position {
	return mapValues(c.Positions, concealer(l.Query.ID).position)
}

// MarkedPositions returns those of a marker, with the names of the topics that the query reads.
func (l *Log) MarkedPositions(marker *connector.Marker) map[string]offsets.Position {
	return mapValues(marker.Offsets, revealer(marker.Query, l.topics).position)
}
