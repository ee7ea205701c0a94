package task

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// positionLayout is that of the table which checkpoints the position of a source that is not Seekable.
// A folder has as many partitions as files, and as a table only those that an epoch read are written.
var positionLayout = state.Layout{Name: checkpoint.PositionTable, Columns: []string{"offset"}}

type positionTable struct {
	*state.Table
	offsets state.Cells[int64]
	notes   int // how many of the entries are no partitions
}

func newPositionTable() *positionTable {
	t := &positionTable{}
	t.Table = state.NewTable(positionLayout, -1, &t.offsets)
	return t
}

func (t *positionTable) intern(partition string) uint32 {
	var keys state.Keys
	keys.Encode([]*vec.Vector{vec.Of(types.String, partition)}, 1)
	ids, added := t.Intern(&keys)
	if offsets.IsNote(partition) {
		t.notes += len(added)
	}
	return ids[0]
}

func (t *positionTable) apply(step offsets.Step) {
	for _, partition := range step.Forget {
		if t.Delete(t.intern(partition)); offsets.IsNote(partition) {
			t.notes--
		}
	}
	for _, r := range step.Ranges {
		t.set(r.Partition, r.To)
	}
}

func (t *positionTable) set(partition string, offset int64) {
	id := t.intern(partition)
	t.Touch(id)
	t.offsets.At[id] = offset
}

func (t *positionTable) partitions() int { return t.Len() - t.notes }

// position follows a restore.
func (t *positionTable) position() (offsets.Position, error) {
	position := make(offsets.Position, t.Len())
	t.notes = 0
	return position, t.VisitAll(func(ids []uint32) error {
		partitions := vec.New(types.String)
		t.AppendKeys([]*vec.Vector{partitions}, ids)
		for row, id := range ids {
			partition := string(partitions.Bytes(row))
			if position[partition] = t.offsets.At[id]; offsets.IsNote(partition) {
				t.notes++
			}
		}
		return nil
	})
}
