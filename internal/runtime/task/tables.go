package task

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// State is the tables, watermarks and positions of a graph, as its checkpoint holds them.
type State struct {
	graph    *Graph
	salt     string // the query's id
	tables   []*table
	seekable map[string]offsets.Position // the positions of the last epoch that ran

	chainBytes   int64 // in the state files
	liveBytes    int64 // that a full checkpoint would take
	rewriteState bool
}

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
func (st *State) listTables(stored []checkpoint.Table) {
	for _, s := range st.graph.stages {
		s.firstTable = len(st.tables)
		for place := range s.shards[0].tables {
			t := &table{owner: s.owner, stage: s, place: place}
			for _, shard := range s.shards {
				t.shards = append(t.shards, shard.tables[place])
			}
			st.tables = append(st.tables, t)
		}
	}
	var keys []string
	for _, s := range st.graph.Sources {
		if !s.Table.Info.Seekable {
			keys = append(keys, s.Key)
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
		st.tables = append(st.tables, &table{owner: key, shards: []*state.Table{position.Table}, position: position})
	}
}

func (st *State) positionTableOf(s *Source) *positionTable {
	for _, t := range st.tables {
		if t.position != nil && t.owner == s.Key {
			return t.position
		}
	}
	return nil
}

// SetPosition puts a source where the last epoch left it. What no epoch has read is at start.
func (st *State) SetPosition(s *Source, last *checkpoint.Commit, start offsets.Position) (err error) {
	last, table := cmp.Or(last, &checkpoint.Commit{}), st.positionTableOf(s)
	if s.Position = (offsets.Position{}); table == nil {
		if _, wasRead := last.Positions[s.Key]; !wasRead {
			maps.Copy(s.Position, start)
		}
		maps.Copy(s.Position, st.seekable[s.Key])
		return s.checkPositionVersion()
	}
	if !slices.ContainsFunc(last.Tables, func(t checkpoint.Table) bool { return isPositionOf(s.Key, t) }) {
		for partition, offset := range start {
			table.set(partition, offset)
		}
	}
	s.Position, err = table.position()
	return cmp.Or(err, s.checkPositionVersion())
}

func (s *Source) checkPositionVersion() error {
	if stored, known := s.Position.Version(), max(s.Table.Info.PositionVersion, 1); stored > known {
		return fault.Script("INVALID_LOG_VERSION", "the checkpoint has the position of %s in version %d, and this source reads up to %d", s.Name, stored, known).
			WithHint("Run the newer program that wrote it.")
	}
	return nil
}
