package state

import (
	"encoding/binary"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Restore applies one block to the shards of a table, and spills what does not fit.
func Restore(shards []*Table, c Conversion, block []byte) error {
	places := make([]int, len(c.Values))
	for i, move := range c.Values {
		places[i] = move.To
	}
	if c.recodes() {
		block = c.recode(block)
	}
	for len(block) > 0 {
		kind, owner := block[0], uint64(block[1])<<groupShift
		key, rest := CutBytes(block[recordKey:])
		if kind == recordExpiring {
			rest = rest[8:]
		}
		for i := 0; i < len(places) && kind != recordDeleted; i++ {
			_, rest = CutBytes(rest)
		}
		t := shards[Shard(owner, len(shards))]
		if t.incoming == nil {
			t.incoming = incomingPool.Get().(*incoming)
			t.incoming.keys.Reset()
		}
		t.incoming.keys.AppendUnder(owner, key)
		t.incoming.records, block = append(t.incoming.records, block[:len(block)-len(rest)]), rest
		if len(t.incoming.records) == vec.ChunkRows {
			if err := t.restoreIncoming(places); err != nil {
				return err
			}
		}
	}
	for _, t := range shards {
		if err := t.restoreIncoming(places); err != nil {
			return err
		}
	}
	return nil
}

// incoming is a chunk of records that are about to be restored, so that their keys are looked up together.
type incoming struct {
	keys    Keys
	records [][]byte
}

var incomingPool = sync.Pool{New: func() any { return &incoming{} }}

func (t *Table) restoreIncoming(places []int) error {
	in := t.incoming
	if in == nil {
		return nil
	}
	t.bringBack(&in.keys)
	for i, record := range in.records {
		if i%probeBatch == 0 {
			t.prefetch(in.keys.Hashes[i:])
		}
		t.restoreRecord(in.keys.Hashes[i], record, places)
	}
	in.records, t.incoming = in.records[:0], nil
	if incomingPool.Put(in); t.budget == nil {
		return nil
	}
	return t.budget.SpillToFit()
}

func (t *Table) restoreRecord(hash uint64, record []byte, places []int) {
	key, rest := CutBytes(record[recordKey:])
	if _, old := t.probe(hash, key); old != Missing {
		t.remove(old)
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
