package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// table is one table of state, in all its shards.
type table struct {
	owner  string
	shards []*state.Table

	stage *stage // and the table's place among its own; or nil for a source's position
	place int

	position *positionTable
}

func (t *table) layout() state.Layout { return t.shards[0].Layout() }

// listTables numbers the query's tables. It keeps those of sources that are no longer read.
func (q *Query) listTables(stored []checkpoint.Table) {
	for _, s := range q.stages {
		s.firstTable = len(q.tables)
		for place := range s.shards[0].tables {
			t := &table{owner: s.owner, stage: s, place: place}
			for _, shard := range s.shards {
				t.shards = append(t.shards, shard.tables[place])
			}
			q.tables = append(q.tables, t)
		}
	}
	var keys []string
	for _, s := range q.sources {
		if !s.table.Info.Seekable {
			keys = append(keys, s.key)
		}
	}
	for _, t := range stored {
		if t.Layout.Name == positionLayout.Name {
			keys = append(keys, t.Owner)
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		position := newPositionTable()
		q.tables = append(q.tables, &table{owner: key, shards: []*state.Table{position.Table}, position: position})
	}
}

func (q *Query) positionTableOf(s *source) *positionTable {
	for _, t := range q.tables {
		if t.position != nil && t.owner == s.key {
			return t.position
		}
	}
	return nil
}

// setPosition puts a source where the last epoch left it. What no epoch has read is at start.
func (q *Query) setPosition(s *source, start offsets.Position) (err error) {
	last, table := cmp.Or(q.log.Last, &checkpoint.Commit{}), q.positionTableOf(s)
	if s.position = (offsets.Position{}); table == nil {
		if _, wasRead := last.Positions[s.key]; !wasRead {
			maps.Copy(s.position, start)
		}
		maps.Copy(s.position, q.seekable[s.key])
		return nil
	}
	if !slices.ContainsFunc(last.Tables, func(t checkpoint.Table) bool { return isPositionOf(s.key, t) }) {
		for partition, offset := range start {
			table.set(partition, offset)
		}
	}
	s.position, err = table.position()
	return err
}
