package state

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Space is where an operator keeps what it holds: in memory as far as that is granted, and else in a folder.
type Space struct {
	Memory *memory.Reservation
	Folder string
}

// Budget keeps the tables of one goroutine within what the memory pool grants, by spilling entries to files.
// Ids change when it does, so it only acts in SpillToFit and after a Visitor returns.
type Budget struct {
	Space
	limit  int // what the pool allowed when it last refused
	tables []*Table
	depth  int   // of the Visitors under way
	err    error // the first failure, after which the tables are of no use

	// Scratch space.
	cursor cursor
	absent []pair // hashes, and their places among the keys
	likely sorter
	record []byte
}

// NewBudget puts tables under one reservation.
func NewBudget(space Space, tables ...*Table) *Budget {
	b := &Budget{Space: space, limit: int(space.Memory.Allowance()), tables: tables}
	for _, t := range tables {
		t.budget = b
	}
	return b
}

// SpillToFit spills until the tables fit, with room for the next chunk. No id of theirs is valid afterwards.
func (b *Budget) SpillToFit() error {
	b.letGo()
	return b.spillToFit()
}

// Close removes the tables' files, and gives their memory back.
func (b *Budget) Close() {
	b.Memory.Close()
	for _, t := range b.tables {
		t.dropRuns()
		t.changes.dropDeletions()
	}
}

func (b *Budget) fail(err error) error {
	b.err = cmp.Or(b.err, err)
	return b.err
}

// hold notes that the caller has ids of the table. Those that a Visitor got end with it.
func (t *Table) hold() {
	if t.heldAt == 0 && t.budget != nil {
		t.heldAt = t.budget.depth + 1
	}
}

// letGo ends the holds that were taken at the current depth.
func (b *Budget) letGo() {
	for _, t := range b.tables {
		if t.heldAt > b.depth {
			t.heldAt = 0
		}
	}
}

// show hands a visitor one chunk of a table, and then spills the tables of which no id is held.
func (b *Budget) show(t *Table, ids []uint32, visitor Visitor) error {
	if b == nil {
		return visitor(ids)
	}
	b.depth++
	t.hold()
	err := visitor(ids)
	b.letGo()
	b.depth, t.heldAt = b.depth-1, 0
	if err != nil {
		return cmp.Or(b.err, err)
	}
	return b.spillToFit()
}

func (b *Budget) spillToFit() error {
	if len(b.tables) == 0 || b.Memory.TryResize(b.wanted()) {
		return b.err
	}
	defer func() { b.Memory.Resize(b.wanted()) }()
	b.limit = int(b.Memory.Allowance())
	for b.err == nil {
		t := b.victim()
		if t == nil {
			break
		}
		hot, err := t.spill()
		if b.fail(err) != nil {
			break
		}
		// A table that only lacked the room to grow uses its arrays again.
		if b.needed() > b.room() {
			t.release()
		}
		t.reload(hot)
		b.err = t.compact()
		b.shrinkFilters()
	}
	return b.err
}

// victim returns the table to spill, or nil if all fit or none that may be spilled would help.
func (b *Budget) victim() (largest *Table) {
	room := b.room()
	if b.needed() <= room {
		return nil
	}
	most := room / (2 * len(b.tables))
	for _, t := range b.tables {
		if need := t.need(); need > most && t.heldAt == 0 && len(t.entries) > 0 {
			largest, most = t, need
		}
	}
	return largest
}

// room returns the bytes that are left for entries. There are always some, so that a query never stalls.
func (b *Budget) room() int { return max(b.limit-b.runMemory(), b.limit/4) }

func (b *Budget) wanted() int64 { return int64(b.needed() + b.runMemory()) }

func (b *Budget) needed() (bytes int) {
	for _, t := range b.tables {
		bytes += t.need()
	}
	return bytes
}

func (b *Budget) runMemory() (bytes int) {
	for _, t := range b.tables {
		bytes += t.runMemory()
	}
	return bytes
}

// shrinkFilters trades reads for memory once the runs take more than their part of it.
func (b *Budget) shrinkFilters() {
	var runs []*run
	for _, t := range b.tables {
		runs = append(runs, t.runs...)
	}
	for len(runs) > 0 && b.runMemory() > b.limit/3*2 {
		// A false alarm costs one read in any run, so the largest filter gives the most for it.
		r := slices.MaxFunc(runs, func(a, b *run) int { return len(a.filter.lines) - len(b.filter.lines) })
		if len(r.filter.lines) == 1 {
			return
		}
		r.filter = r.filter.halved()
	}
}

// need returns the table's memory for entries, and that of the arrays which the next chunk may make beside it.
func (t *Table) need() int {
	size, index := t.residentSize(), 8*len(t.slots)
	need := size
	if indexIsFull(t.count+vec.ChunkRows, len(t.slots)) {
		need += 2 * index
	}
	if t.count+vec.ChunkRows > len(t.entries) {
		return need + (size-index)/2*3
	}
	need += t.variableKeys.growth()
	for _, column := range t.columns {
		if arena, ok := column.(interface{ growth() int }); ok {
			need += arena.growth()
		}
	}
	return need
}
