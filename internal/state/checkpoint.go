package state

import (
	"encoding/binary"
	"slices"
)

// A checkpoint is a log of records in blocks, and the last record of a key wins. A record is:
//
//	kind, key group: one byte each
//	key:             length and bytes
//	expiry:          eight bytes, only in a recordExpiring
//	each column:     length and bytes, but not in a recordDeleted
const (
	recordDeleted byte = iota
	recordLasting
	recordExpiring
)

// blockSize is the size from which a block is handed on.
const blockSize = 256 << 10

// changes is what happened to a table since its last checkpoint.
type changes struct {
	touched   []uint32
	deletions []byte // records
	deleted   int
	stored    int64 // the bytes of the live entries' records in the checkpoint
	block     []byte
}

func (c *changes) size() int { return 4*cap(c.touched) + cap(c.deletions) + cap(c.block) }

// Touch says that an entry's values change in this epoch.
func (t *Table) Touch(id uint32) {
	if t.entries[id]&entryTouched == 0 {
		t.entries[id] |= entryTouched
		t.changes.touched = append(t.changes.touched, id)
	}
}

// VisitTouched visits the entries that were touched since the last checkpoint.
func (t *Table) VisitTouched(visitor Visitor) error {
	touched := t.changes.touched
	return t.visit(len(touched), func(i int) uint32 { return touched[i] }, visitor)
}

func (t *Table) recordDeletion(id uint32) {
	t.changes.deleted++
	if t.entries[id]&entrySize != 0 {
		t.changes.deletions = t.appendHead(t.changes.deletions, recordDeleted, id)
	}
}

func (t *Table) setStoredSize(id uint32, size int) {
	stored := entry(min(size, int(entrySize)))
	t.changes.stored += int64(stored) - int64(t.entries[id]&entrySize)
	t.entries[id] = t.entries[id]&^entrySize | stored
}

func (t *Table) appendHead(dst []byte, kind byte, id uint32) []byte {
	key := t.Key(id)
	dst = append(dst, kind, t.entries[id].group())
	return append(binary.AppendUvarint(dst, uint64(len(key))), key...)
}

func (t *Table) appendRecord(dst []byte, id uint32) []byte {
	if at := t.Expiry(id); at == Never {
		dst = t.appendHead(dst, recordLasting, id)
	} else {
		dst = binary.LittleEndian.AppendUint64(t.appendHead(dst, recordExpiring, id), uint64(at))
	}
	for _, column := range t.columns {
		dst = AppendColumn(dst, column, id)
	}
	return dst
}

// AppendColumn appends the stored form of one value, after its length.
func AppendColumn(dst []byte, column Column, id uint32) []byte {
	at := len(dst)
	dst = column.Encode(append(dst, 0), id)
	length := len(dst) - at - 1
	if length < 0x80 {
		dst[at] = byte(length)
		return dst
	}
	return slices.Replace(dst, at, at+1, binary.AppendUvarint(nil, uint64(length))...)
}

// CutBytes splits src after a byte string that its length precedes.
func CutBytes(src []byte) (value, rest []byte) {
	length, size := binary.Uvarint(src)
	return src[size:][:length], src[size:][length:]
}

// Stats is a table's size, and its changes over one epoch.
type Stats struct {
	Entries, Updated, Deleted int64
	MemoryBytes               int64
	StoredBytes               int64 // what a full checkpoint would take
}

// Add adds other to s.
func (s *Stats) Add(other Stats) {
	s.Entries += other.Entries
	s.Updated += other.Updated
	s.Deleted += other.Deleted
	s.MemoryBytes += other.MemoryBytes
	s.StoredBytes += other.StoredBytes
}

// Checkpoint ends an epoch. It hands write the blocks that bring the last checkpoint up to date or, if full is set,
// that stand alone. A block is reused after the call.
func (t *Table) Checkpoint(full bool, write func(block []byte) error) (Stats, error) {
	c := &t.changes
	if t.layout.Transient {
		t.endEpoch()
		return Stats{}, nil
	}
	// Deletions go first, since a key may have been deleted and then added again.
	if !full && len(c.deletions) > 0 {
		if err := write(c.deletions); err != nil {
			return Stats{}, err
		}
	}
	visit := t.VisitTouched
	if full {
		visit = t.VisitAll
	}
	c.block = c.block[:0]
	err := visit(func(ids []uint32) error {
		for _, id := range ids {
			start := len(c.block)
			c.block = t.appendRecord(c.block, id)
			t.setStoredSize(id, len(c.block)-start)
			if len(c.block) >= blockSize {
				if err := write(c.block); err != nil {
					return err
				}
				c.block = c.block[:0]
			}
		}
		return nil
	})
	if err == nil && len(c.block) > 0 {
		err = write(c.block)
	}
	return t.endEpoch(), err
}

func (t *Table) endEpoch() Stats {
	c := &t.changes
	stats := Stats{Entries: int64(t.count), Deleted: int64(c.deleted), MemoryBytes: int64(t.Size()), StoredBytes: c.stored}
	for _, id := range c.touched {
		t.entries[id] &^= entryTouched
		if t.entries[id]&entryLive != 0 {
			stats.Updated++
		}
	}
	c.touched, c.deletions, c.deleted = c.touched[:0], c.deletions[:0], 0
	return stats
}

// Restore applies one block, written under the stored layout, to the shards of a table.
// A stored column that the table no longer has is dropped, and a new one starts empty.
func Restore(shards []*Table, stored Layout, block []byte) {
	places := MatchColumns(stored, shards[0].layout)
	for len(block) > 0 {
		kind, group := block[0], block[1]
		key, rest := CutBytes(block[2:])
		hash := hashIn(group, key)
		t := shards[Shard(hash, len(shards))]
		if _, old := t.probe(hash, key); old != Missing {
			t.remove(old)
		}
		if kind != recordDeleted {
			t.reserveSlots(1)
			at, _ := t.probe(hash, key)
			id := t.add(at, hash, key)
			rest = t.decodeValues(id, kind, places, rest)
			t.setStoredSize(id, len(block)-len(rest))
		}
		block = rest
	}
}

func (t *Table) decodeValues(id uint32, kind byte, places []int, src []byte) (rest []byte) {
	if kind == recordExpiring {
		t.SetExpiry(id, int64(binary.LittleEndian.Uint64(src)))
		src = src[8:]
	}
	for _, place := range places {
		var value []byte
		if value, src = CutBytes(src); place >= 0 {
			t.columns[place].Decode(value, id)
		}
	}
	return src
}

// MatchColumns returns, for each stored column, its place in the current layout, or -1.
func MatchColumns(stored, current Layout) []int {
	unmatched, places := slices.Clone(current.Columns), make([]int, len(stored.Columns))
	for i, column := range stored.Columns {
		if places[i] = slices.Index(unmatched, column); places[i] >= 0 {
			unmatched[places[i]] = ""
		}
	}
	return places
}
