package state

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Missing is the id of a key that is not in the table.
const Missing = math.MaxUint32

// maxBlob bounds one value of one key.
const maxBlob = 1 << 30

func entryTooLarge() *fault.Error {
	return fault.Data("UNABLE_TO_ACQUIRE_MEMORY", "the state of one key needs more than %d MiB", maxBlob>>20).
		WithHint("Group by a window, or by more columns, so that each key holds less.")
}

// Clock is a kind of time.
type Clock uint8

// The clocks.
const (
	EventTime      Clock = iota // entries are due by the watermark
	ProcessingTime              // by the epoch's time, and one that is due starts an epoch even with no data
	TimeToLive                  // by the epoch's time, but they can wait for the next epoch
)

// Layout describes a table's entries. It is stored with them.
type Layout struct {
	// Name tells the table from the others of its operator.
	Name    string   `json:"name"`
	Columns []string `json:"columns,omitempty"`
	// Transient says that the operator empties the table in every epoch, so that it is never stored.
	Transient bool `json:"transient,omitempty"`
	// Clock says what the entries' expiries are times of, and so what the engine watches for them.
	Clock Clock `json:"-"`
}

// Table maps keys to dense ids, under which its columns hold the values. It serves one goroutine.
// Under a Budget it spills entries, which Find, Intern and visits bring back under new ids. So an id is valid until
// the operator returns to the engine, a Visitor of the table returns, or the Visitor that got the id does.
type Table struct {
	layout  Layout
	columns []Column

	slots      []slot
	prefetched slot // keeps prefetch's loads alive

	keyWidth     int       // or -1
	fixedKeys    fixedKeys // if keyWidth is not -1
	variableKeys Blobs

	entries []entry // by id
	used    uint32  // ids below it have been handed out
	free    []uint32
	count   int // in memory

	expiries   expiries
	lastExpiry int64
	changes    changes
	visit      visit

	budget    *Budget // or nil
	runs      []*run
	heldAt    int   // 1 more than the depth of visitors at which ids were first handed out, or 0
	ownPlaces []int // of the columns in its own records

	ids   []uint32 // results, reused
	added []int32
}

// entry is what the table knows of an id: flags, the key group, and the size of its record in the checkpoint.
type entry uint32

const (
	entryLive    entry = 1 << 31
	entryTouched entry = 1 << 30
	entryListed  entry = 1 << 29 // the id is in changes.touched; this outlives a deletion
	entryPending entry = 1 << 28 // the visit under way has yet to show it
	entryReused  entry = 1 << 27 // it was looked up while in memory, in a table that has spilled
	entryGroup         = 19
	entrySize    entry = 1<<entryGroup - 1     // 0 if the checkpoint does not have the key
	entryLarge   entry = 1 << (entryGroup - 1) // the rest of the size counts units of 4 KiB
)

func (e entry) group() uint8 { return uint8(e >> entryGroup) }

func packSize(size int) entry {
	if size < int(entryLarge) {
		return entry(size)
	}
	return entryLarge | entry(min(size>>12, int(entryLarge-1)))
}

func (e entry) size() int64 {
	if e&entryLarge == 0 {
		return int64(e & entrySize)
	}
	return int64(e&(entryLarge-1)) << 12
}

// NewTable returns an empty table whose keys have the given KeyWidth, with one column for each of the layout's.
func NewTable(layout Layout, keyWidth int, columns ...Column) *Table {
	t := &Table{layout: layout, keyWidth: keyWidth, columns: columns, slots: make([]slot, leastSlots)}
	for place := range columns {
		t.ownPlaces = append(t.ownPlaces, place)
	}
	return t
}

// Layout returns what the table's entries mean.
func (t *Table) Layout() Layout { return t.layout }

// Len returns the number of entries.
func (t *Table) Len() int {
	count := t.count
	for _, r := range t.runs {
		count += r.live.count
	}
	return count
}

// Size returns the bytes of memory that the table holds.
func (t *Table) Size() int { return t.residentSize() + t.runMemory() }

func (t *Table) runMemory() (size int) {
	for _, r := range t.runs {
		size += r.memory()
	}
	return size
}

func (t *Table) residentSize() int {
	size := 8*len(t.slots) + t.fixedKeys.size + t.variableKeys.Size() + 4*(len(t.entries)+cap(t.free)+cap(t.visit.queue)) +
		t.expiries.size() + t.changes.size()
	for _, column := range t.columns {
		size += column.Size()
	}
	return size
}

// Key returns the key of an entry. It is valid until the table next changes.
func (t *Table) Key(id uint32) []byte {
	if t.keyWidth < 0 {
		return t.variableKeys.Get(id)
	}
	return t.fixedKeys.at(id, t.keyWidth)
}

// Hash returns the hash of an entry's key.
func (t *Table) Hash(id uint32) uint64 { return hashIn(t.entries[id].group(), t.Key(id)) }

// GroupHash returns a hash with the key group of an entry, which is all that Keys.AppendUnder needs.
func (t *Table) GroupHash(id uint32) uint64 { return uint64(t.entries[id].group()) << groupShift }

// AppendKeys decodes the keys of entries into one vector for each of their leading columns.
func (t *Table) AppendKeys(out []*vec.Vector, ids []uint32) {
	for _, id := range ids {
		key := t.Key(id)
		for _, column := range out {
			key = column.AppendEncoded(key)
		}
	}
}

// Find returns the id of each key, or Missing. The result is valid until the next Find or Intern.
func (t *Table) Find(keys *Keys) []uint32 {
	t.bringBack(keys)
	t.ids = slices.Grow(t.ids[:0], keys.Len())[:keys.Len()]
	for i, hash := range keys.Hashes {
		if i%probeBatch == 0 {
			t.prefetch(keys.Hashes[i:])
		}
		_, t.ids[i] = t.probe(hash, keys.At(i))
	}
	return t.ids
}

// Intern is Find that gives each missing key an empty, touched entry. It also returns the places of those keys.
func (t *Table) Intern(keys *Keys) (ids []uint32, added []int32) {
	t.bringBack(keys)
	t.ids, t.added = slices.Grow(t.ids[:0], keys.Len())[:keys.Len()], t.added[:0]
	for i, hash := range keys.Hashes {
		if i%probeBatch == 0 {
			t.reserveSlots(probeBatch)
			t.prefetch(keys.Hashes[i:])
		}
		key := keys.At(i)
		at, id := t.probe(hash, key)
		if id == Missing {
			id = t.add(at, hash, key)
			t.Touch(id)
			t.added = append(t.added, int32(i))
		}
		t.ids[i] = id
	}
	return t.ids, t.added
}

// bringBack puts in memory all the keys that the table has, and keeps them there.
func (t *Table) bringBack(keys *Keys) {
	if t.hold(); len(t.runs) > 0 {
		t.fetch(keys)
	}
}

// insert makes an entry for a key that has none.
func (t *Table) insert(hash uint64, key []byte) uint32 {
	t.reserveSlots(1)
	at, _ := t.probe(hash, key)
	return t.add(at, hash, key)
}

// add makes an entry at an empty place of the index.
func (t *Table) add(at uint32, hash uint64, key []byte) uint32 {
	id := t.used
	if last := len(t.free) - 1; last >= 0 {
		id, t.free = t.free[last], t.free[:last]
	} else if t.used++; int(id) == len(t.entries) {
		t.grow()
	}
	if t.keyWidth < 0 {
		t.variableKeys.Set(id, key)
	} else {
		copy(t.Key(id), key)
	}
	t.entries[id] = t.entries[id]&entryListed | entryLive | entry(hash>>groupShift)<<entryGroup
	t.slots[at] = newSlot(hash, id)
	t.count++
	return id
}

// grow adds half, or doubles while memory is plentiful, which copies a third less in all.
func (t *Table) grow() {
	n := max(16, len(t.entries)/2*3)
	if t.budget != nil && t.residentSize() < t.budget.limit/16 {
		n = max(16, 2*len(t.entries))
	}
	t.entries = grown(t.entries, n)
	if t.keyWidth < 0 {
		t.variableKeys.Grow(n)
	} else {
		t.fixedKeys.grow(n, t.keyWidth)
	}
	for _, column := range t.columns {
		column.Grow(n)
	}
}

// Delete removes an entry.
func (t *Table) Delete(id uint32) { t.deleteHashed(id, t.Hash(id)) }

func (t *Table) deleteHashed(id uint32, hash uint64) {
	t.recordDeletion(id)
	t.remove(id, hash)
}

func (t *Table) remove(id uint32, hash uint64) {
	t.vacate(t.placeOf(id, hash))
	t.setStoredSize(id, 0)
	t.entries[id] &= entryListed
	t.expiries.clear(id)
	t.clearValues(id)
	t.free = append(t.free, id)
	t.count--
}

func (t *Table) clearValues(id uint32) {
	if t.keyWidth < 0 {
		t.variableKeys.Clear(id)
	}
	for _, column := range t.columns {
		column.Clear(id)
	}
}
