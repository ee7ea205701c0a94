package state

import (
	"encoding/binary"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Restore applies one block to the shards of a table, and spills what does not fit.
func Restore(shards []*Table, c Conversion, block []byte) error {
	block = c.Recode(block)
	for number := range shards {
		if err := NewLoader(shards, number, c).Load(block); err != nil {
			return err
		}
	}
	return nil
}

// Loader restores one shard of a table. Those of shards with different Budgets can run at once.
type Loader struct {
	table         *Table
	shard, shards int
	places        []int
	identity      bool
	bulk          *bulkLoad // or nil

	// A chunk of records, whose keys are looked up together.
	keys    Keys
	records [][]byte
}

// NewLoader returns the loader of one of the shards.
func NewLoader(shards []*Table, number int, c Conversion) *Loader {
	l := &Loader{table: shards[number], shard: number, shards: len(shards), identity: c.IsIdentity() && len(c.Values) == len(shards[number].columns)}
	for _, move := range c.Values {
		l.places = append(l.places, move.To)
	}
	l.keys.Reset()
	return l
}

// Load applies the shard's records in a block, which Conversion.Recode has returned. It does not change the block.
func (l *Loader) Load(block []byte) (err error) {
	for len(block) > 0 && err == nil {
		record, key := cutRecord(block, len(l.places))
		owner := uint64(record[1]) << groupShift
		switch block = block[len(record):]; {
		case Shard(owner, l.shards) != l.shard:
		case l.bulk != nil:
			err = l.bulk.add(hashIn(record[1], key), record)
		default:
			l.keys.AppendUnder(owner, key)
			if l.records = append(l.records, record); len(l.records) == vec.ChunkRows {
				err = l.insert()
			}
		}
	}
	if err != nil || len(l.records) == 0 {
		return err
	}
	return l.insert()
}

// cutRecord returns the first record of a block, which has so many values unless it is a deletion, and its key.
func cutRecord(block []byte, values int) (record, key []byte) {
	from, end := boundsOfBytes(block, recordKey)
	if key = block[from:end]; block[0] == recordExpiring {
		end += 8
	}
	for i := 0; i < values && block[0] != recordDeleted; i++ {
		_, end = boundsOfBytes(block, end)
	}
	return block[:end], key
}

func (l *Loader) insert() error {
	t := l.table
	t.bringBack(&l.keys)
	for i, record := range l.records {
		if i%probeBatch == 0 {
			t.prefetch(l.keys.Hashes[i:])
		}
		t.restoreRecord(l.keys.Hashes[i], record, l.places)
	}
	clear(l.records)
	l.keys.Reset()
	if l.records = l.records[:0]; t.budget == nil {
		return nil
	}
	return t.budget.SpillToFit()
}

func (t *Table) restoreRecord(hash uint64, record []byte, places []int) {
	key, rest := CutBytes(record[recordKey:])
	if _, old := t.probe(hash, key); old != Missing {
		t.remove(old, hash)
	}
	if record[0] != recordDeleted {
		id := t.insert(hash, key)
		t.decodeValues(id, record[0], places, rest)
		t.setStoredSize(id, len(record))
	}
}

func (t *Table) decodeValues(id uint32, kind byte, places []int, src []byte) {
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
}
