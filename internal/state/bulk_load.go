package state

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"runtime"
)

const (
	// A bulk load cuts the records into parts of about partSize, which are sorted in cache, but into at most 1<<mostPartBits.
	partSize     = 512 << 10
	mostPartBits = 12
)

// bulkLoad makes a run straight from a checkpoint's records, for a table that would be spilled again and again as it is restored.
// Entries then come into memory as they are needed.
type bulkLoad struct {
	file      *scratch
	parts     []bulkPart // by the first bits of orderOf
	bits      int
	blockSize int
	records   int
	bytes     int64
}

// bulkPart has records in the order in which they came.
type bulkPart struct {
	written []extent
	block   []byte
}

// InBulk says that the table will not fit in memory. All its shards together are given at most so many bytes.
// It comes before the first Load, and Finish after the last.
func (l *Loader) InBulk(bytes int64) error {
	t := l.table
	if bytes /= int64(l.shards); !l.identity || t.budget == nil {
		return nil
	}
	room, partBits := max(t.budget.limit/8, 2*partSize), min(bits.Len64(uint64(bytes/partSize)), mostPartBits)
	// A run numbers its records in 32 bits, and each has at least 3 bytes.
	if bytes>>partBits > int64(min(room, 256<<20)) || bytes > 3*math.MaxInt32 {
		return nil
	}
	file, err := newScratch(t.budget.Folder)
	if err == nil {
		l.bulk = &bulkLoad{file: file, parts: make([]bulkPart, 1<<partBits), bits: partBits, blockSize: min(max(room>>partBits, 1<<10), transferSize/4)}
	}
	return err
}

func (b *bulkLoad) add(hash uint64, record []byte) error {
	part := &b.parts[uint64(orderOf(hash))>>(32-b.bits)]
	b.records, b.bytes = b.records+1, b.bytes+int64(len(record))
	if part.block == nil {
		part.block = make([]byte, 0, b.blockSize)
	}
	if len(part.block)+len(record) > b.blockSize {
		at, err := b.file.add(part.block)
		if part.written, part.block = append(part.written, at), part.block[:0]; err != nil {
			return err
		}
	}
	part.block = append(part.block, record...)
	return nil
}

// Close lets go of a bulk load's file.
func (l *Loader) Close() {
	if l.bulk != nil {
		l.bulk.file.close()
		l.bulk = nil
	}
}

// Finish completes a bulk load, if there is one.
func (l *Loader) Finish() error {
	b, t := l.bulk, l.table
	if b == nil || b.records == 0 {
		return nil
	}
	if err := b.file.finish(); err != nil {
		return err
	}
	err := t.addRun(b.records, b.bytes+8*int64(b.records), func(w *runWriter) error {
		w.filter.shift = orderShift
		var (
			reader  window
			records []byte
			sorted  sorter
		)
		for i, part := range b.parts {
			records, b.parts[i] = records[:0], bulkPart{}
			for _, at := range part.written {
				block, err := reader.read(b.file, at)
				if err != nil {
					return err
				}
				records = append(records, block...)
			}
			records = append(records, part.block...)
			if err := t.writeLatest(w, records, &sorted); err != nil {
				return err
			}
		}
		return nil
	})
	if t.dropEmptyRuns(); err != nil {
		return err
	}
	t.budget.shrinkFilters()
	return t.budget.SpillToFit()
}

// writeLatest writes the last record of each key, unless that deletes it. The sort is stable, which keeps a key's records in order.
func (t *Table) writeLatest(w *runWriter, records []byte, sorted *sorter) error {
	sorted.pairs = sorted.pairs[:0]
	for at := 0; at < len(records); {
		record, key := cutRecord(records[at:], len(t.columns))
		sorted.pairs, at = append(sorted.pairs, pair{hashIn(record[1], key), uint32(at)}), at+len(record)
	}
	sorted.sortBy(math.MaxUint32 << orderShift)
	for i, p := range sorted.pairs {
		if i%probeBatch == 0 { // so that the cache misses overlap
			var sum byte
			for _, next := range sorted.pairs[i:min(i+probeBatch, len(sorted.pairs))] {
				sum += records[next.value]
			}
			runtime.KeepAlive(sum)
		}
		record, key := cutRecord(records[p.value:], len(t.columns))
		superseded := record[0] == recordDeleted
		for next := i + 1; !superseded && next < len(sorted.pairs) && orderOf(sorted.pairs[next].key) == orderOf(p.key); next++ {
			later, _ := CutBytes(records[sorted.pairs[next].value+recordKey:])
			superseded = bytes.Equal(key, later)
		}
		if superseded {
			continue
		}
		if t.changes.stored += packSize(len(record)).size(); record[0] == recordExpiring {
			_, rest := CutBytes(record[recordKey:])
			t.ExpectExpiry(int64(binary.LittleEndian.Uint64(rest)))
		}
		if err := w.write(p.key, record, 0); err != nil {
			return err
		}
	}
	return nil
}
