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

// recordKey is where a record's key starts.
const recordKey = 2

// blockSize is the size from which a block is handed on.
const blockSize = 256 << 10

func (t *Table) appendHead(dst []byte, kind byte, id uint32) []byte {
	key := t.Key(id)
	dst = append(dst, kind, t.entries[id].group())
	return AppendBytes(dst, key)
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

// AppendBytes appends a byte string after its length.
func AppendBytes(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// CutBytes splits src after a byte string that its length precedes.
func CutBytes(src []byte) (value, rest []byte) {
	from, to := boundsOfBytes(src, 0)
	return src[from:to], src[to:]
}

// boundsOfBytes returns those of the byte string whose length is at i. Unlike binary.Uvarint, it is inlined.
func boundsOfBytes(src []byte, i int) (from, to int) {
	length := int(src[i] & 0x7f)
	for shift := uint8(7); src[i] >= 0x80; shift += 7 {
		i++
		length |= int(src[i]&0x7f) << shift
	}
	return i + 1, i + 1 + length
}

// Stats is a table's size, and its changes over one epoch.
type Stats struct {
	Entries, Updated, Deleted int64
	MemoryBytes, SpilledBytes int64
	StoredBytes               int64 // what a full checkpoint would take
}

// Add adds other to s.
func (s *Stats) Add(other Stats) {
	s.Entries += other.Entries
	s.Updated += other.Updated
	s.Deleted += other.Deleted
	s.MemoryBytes += other.MemoryBytes
	s.SpilledBytes += other.SpilledBytes
	s.StoredBytes += other.StoredBytes
}

// Checkpoint ends an epoch. It hands write the blocks that bring the last checkpoint up to date or, if full is set,
// that stand alone. A block is reused after the call.
func (t *Table) Checkpoint(full bool, write func(block []byte) error) (Stats, error) {
	if t.layout.Transient {
		t.endEpoch()
		return Stats{}, nil
	}
	// Deletions go first, since a key may have been deleted and then added again.
	if !full {
		if err := t.changes.writeDeletions(write); err != nil {
			return Stats{}, err
		}
	}
	c := &t.changes
	flushFrom := func(size int) (err error) {
		if len(c.block) >= size {
			err = write(c.block)
			c.block = c.block[:0]
		}
		return err
	}
	if err := t.writeRecords(full, flushFrom); err != nil {
		return Stats{}, err
	}
	if err := flushFrom(1); err != nil {
		return Stats{}, err
	}
	if len(t.runs) > 0 {
		if err := t.budget.fail(t.compact()); err != nil {
			return Stats{}, err
		}
	}
	return t.endEpoch(), nil
}

// writeRecords passes the touched entries, or all, through changes.block. Spilled ones stay where they are.
func (t *Table) writeRecords(all bool, flushFrom func(size int) error) error {
	t.sortTouched()
	c := &t.changes
	n, wanted := len(c.touched), entryTouched
	if all {
		n, wanted = int(t.used), entryLive
	}
	for i := range n {
		id := uint32(i)
		if !all {
			id = c.touched[i]
		}
		if t.entries[id]&wanted == 0 {
			continue
		}
		start := len(c.block)
		c.block = t.appendRecord(c.block, id)
		t.setStoredSize(id, len(c.block)-start)
		if err := flushFrom(blockSize); err != nil {
			return err
		}
	}
	for _, r := range t.runs {
		records := &r.touched
		if all {
			records = &r.live
		}
		err := t.budget.cursor.each(r, records, func(record []byte) error {
			c.block = append(c.block, record...)
			return flushFrom(blockSize)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) endEpoch() Stats {
	c := &t.changes
	stats := Stats{Entries: int64(t.Len()), Deleted: int64(c.deleted), MemoryBytes: int64(t.Size()), StoredBytes: c.stored}
	for _, id := range c.touched {
		if t.entries[id]&entryTouched != 0 {
			stats.Updated++
		}
		t.entries[id] &^= entryTouched | entryListed
	}
	for _, r := range t.runs {
		stats.Updated += int64(r.touched.count)
		stats.SpilledBytes += r.size
		r.touched = bitset{}
	}
	c.touched, c.deleted = c.touched[:0], 0
	c.dropDeletions()
	return stats
}
