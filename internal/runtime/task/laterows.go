package task

import (
	"slices"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// lateColumns are what a stage's input carries after the operator's own columns: for each of sinks the row that it
// would get, and then, if one row can be late more than once, its id.
type lateColumns struct {
	sinks []*Sink
	hasID bool
}

func (l lateColumns) width() int {
	if l.hasID {
		return len(l.sinks) + 1
	}
	return len(l.sinks)
}

// lateRows counts the rows that an epoch drops, each once however many copies of it the plan has made.
type lateRows struct {
	mutex   sync.Mutex
	count   int64
	seen    rowSet
	kept    rowSet // those that went to their table's sink
	byStage map[*stage]*rowSet
}

// rowSet is a set of ids. They come in runs, so it keeps them as bits.
type rowSet struct{ words map[int64]uint64 }

// add returns the rows whose ids are new. Without an id, a row has no copies.
func (s *rowSet) add(ids *vec.Vector, rows []int32) []int32 {
	if ids == nil {
		return rows
	}
	if s.words == nil {
		s.words = map[int64]uint64{}
	}
	values := vec.Values[int64](ids)
	return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool {
		if ids.IsNull(int(row)) {
			return false
		}
		word, bit := s.words[values[row]/64], uint64(1)<<(values[row]%64)
		s.words[values[row]/64] = word | bit
		return word&bit != 0
	})
}

// add counts rows that a stage has dropped, and returns how many are new to that stage.
func (l *lateRows) add(s *stage, ids *vec.Vector, rows []int32) int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.byStage == nil {
		l.byStage = map[*stage]*rowSet{}
	}
	if l.byStage[s] == nil {
		l.byStage[s] = &rowSet{}
	}
	l.count += int64(len(l.seen.add(ids, rows)))
	return len(l.byStage[s].add(ids, rows))
}

// keep returns the rows that have not yet gone to their table's sink.
func (l *lateRows) keep(ids *vec.Vector, rows []int32) []int32 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.kept.add(ids, rows)
}

// late counts the late rows of the shuffle batch at hand, and sends them to their tables' sinks.
func (sh *shard) late(_ *vec.Batch, rows []int32) error {
	in := sh.batch.input
	columns := sh.batch.rows.Columns[len(in.visible()):]
	var ids *vec.Vector
	if in.late.hasID {
		ids = columns[len(in.late.sinks)]
	}
	sh.lateRows += int64(sh.epoch.late.add(sh.stage, ids, rows))
	for i, sink := range in.late.sinks {
		originals, picked := columns[i], vec.New(columns[i].Type)
		own := slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return originals.IsNull(int(row)) })
		if picked.AppendRows(originals, sh.epoch.late.keep(ids, own)); picked.Len == 0 {
			continue
		}
		if err := sh.lateOutputs[sink].Push(&vec.Batch{Columns: picked.Children, Len: picked.Len}); err != nil {
			return err
		}
	}
	return nil
}
