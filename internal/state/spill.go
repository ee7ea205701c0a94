package state

import (
	"encoding/binary"
	"math/bits"
)

// spill empties the table's memory. Entries go to a new run, but for some of those that were used again since they
// came into memory: it returns these, for reload.
func (t *Table) spill() (hot []byte, err error) {
	if err := t.changes.spillDeletions(t.budget.Folder); err != nil {
		return nil, err
	}
	hot, cold := t.setHotAside()
	if cold > 0 {
		err = t.addRun(cold, int64(t.residentSize()), t.writeResident)
	}
	t.empty()
	return hot, err
}

// storedRecord returns an entry's record, and counts it as stored: the next checkpoint copies it as it is.
func (t *Table) storedRecord(id uint32) []byte {
	t.budget.record = t.appendRecord(t.budget.record[:0], id)
	t.setStoredSize(id, len(t.budget.record))
	return t.budget.record
}

// setHotAside returns the flags and records of the hot entries that may stay, and the number of all others.
func (t *Table) setHotAside() (hot []byte, cold int) {
	cold = t.count
	for id, e := range t.entries[:t.used] {
		if cold <= t.count/2 || len(hot) >= t.budget.limit/8 {
			break
		}
		if e&entryReused != 0 {
			record := t.storedRecord(uint32(id))
			if t.budget.Memory.CheckValue("", len(record)) != nil {
				continue // writing it reports that
			}
			hot = binary.LittleEndian.AppendUint32(hot, uint32(e&(entryTouched|entryPending)))
			hot = AppendBytes(hot, record)
			t.entries[id] &^= entryLive
			cold--
		}
	}
	return hot, cold
}

func (t *Table) reload(hot []byte) {
	for len(hot) > 0 {
		record, rest := CutBytes(hot[4:])
		t.load(record, entry(binary.LittleEndian.Uint32(hot)))
		hot = rest
	}
}

// sortedTogether is about as many entries as the cache holds.
const sortedTogether = 1024

// writeResident writes the live entries in the order of a run. It sorts them a slice of the hashes at a time,
// so that it needs little memory, and finds in the cache what it then writes.
func (t *Table) writeResident(w *runWriter) error {
	sliceBits := min(16, bits.Len(uint(w.most>>5)))
	sliceOf, places := make([]uint16, t.used), make([]uint32, 1<<sliceBits)
	for id, e := range t.entries[:t.used] {
		if e&entryLive != 0 {
			sliceOf[id] = uint16(orderOf(t.Hash(uint32(id))) >> (32 - sliceBits))
			places[sliceOf[id]]++
		}
	}
	countsToStarts(places)
	ids := t.slots // the index is of no more use, and is large enough
	for id, e := range t.entries[:t.used] {
		if e&entryLive != 0 {
			ids[places[sliceOf[id]]] = slot(id)
			places[sliceOf[id]]++
		}
	}
	var sorted sorter
	var start uint32
	for _, end := range places {
		if end-start < sortedTogether && int(end) < w.most {
			continue
		}
		t.prefetchEntries(ids[start:end])
		sorted.pairs = sorted.pairs[:0]
		for _, id := range ids[start:end] {
			sorted.pairs = append(sorted.pairs, pair{uint64(orderOf(t.Hash(uint32(id)))), uint32(id)})
		}
		sorted.sort()
		for _, p := range sorted.pairs {
			record := t.storedRecord(p.value)
			if err := t.budget.Memory.CheckValue("one key", len(record)); err != nil {
				return err
			}
			if err := w.write(t.Hash(p.value), record, t.entries[p.value]); err != nil {
				return err
			}
		}
		start = end
	}
	return nil
}

// prefetchEntries is prefetch for what the table itself holds of the given ids.
func (t *Table) prefetchEntries(ids []slot) {
	var sum slot
	for _, id := range ids {
		sum += slot(t.entries[id]) + slot(t.Expiry(uint32(id)))
		if key := t.Key(uint32(id)); len(key) > 0 {
			sum += slot(key[0])
		}
	}
	t.prefetched = sum
}

// empty forgets the entries in memory, and keeps their room.
func (t *Table) empty() {
	for id := range t.used {
		t.clearValues(id)
	}
	clear(t.slots)
	clear(t.entries)
	clear(t.expiries.flipped)
	t.expiries = expiries{flipped: t.expiries.flipped}
	t.used, t.count, t.free, t.changes.touched = 0, 0, nil, t.changes.touched[:0]
	t.visit.queue, t.visit.next = nil, 0
}

// release gives back the room of a table that has no entries in memory.
func (t *Table) release() {
	t.slots, t.entries, t.fixedKeys, t.expiries = make([]slot, leastSlots), nil, fixedKeys{}, expiries{}
	t.changes.touched, t.changes.block = nil, nil
	t.variableKeys.Release()
	for _, column := range t.columns {
		column.Release()
	}
}

// load makes an entry of a record that the table wrote itself.
func (t *Table) load(record []byte, flags entry) {
	key, rest := CutBytes(record[recordKey:])
	id := t.insert(hashIn(record[1], key), key)
	t.decodeValues(id, record[0], t.ownPlaces, rest)
	t.entries[id] |= packSize(len(record))
	if flags&entryTouched != 0 {
		t.Touch(id)
	}
	if flags&entryPending != 0 {
		if t.enqueue(id); t.visit.due {
			t.expiries.clear(id)
		}
	}
}

// fetch brings back those of the keys that are spilled. It panics with a *fault.Error if the disk fails, since
// no answer would be right. The budget keeps the error too, in case a user's function recovers.
func (t *Table) fetch(keys *Keys) {
	b := t.budget
	b.absent = b.absent[:0]
	for i, hash := range keys.Hashes {
		if i%probeBatch == 0 {
			t.prefetch(keys.Hashes[i:])
		}
		if _, id := t.probe(hash, keys.At(i)); id == Missing {
			b.absent = append(b.absent, pair{hash, uint32(i)})
		} else {
			t.entries[id] |= entryReused
		}
	}
	for _, r := range t.runs {
		if err := b.fail(t.fetchFrom(r, keys)); err != nil {
			panic(err)
		}
	}
}

func (t *Table) fetchFrom(r *run, keys *Keys) error {
	b := t.budget
	b.likely.pairs = r.filter.sift(b.absent, b.likely.pairs[:0])
	if len(b.likely.pairs) > probeBatch { // in the run's order, neighbours share a read
		b.likely.sort()
	}
	for _, p := range b.likely.pairs {
		if _, id := t.probe(keys.Hashes[p.value], keys.At(int(p.value))); id != Missing {
			continue // a key that is repeated in the chunk is read once, however large its entry
		}
		found, err := b.cursor.find(r, keys.Hashes[p.value], keys.At(int(p.value)))
		if err != nil {
			return err
		}
		if found {
			t.load(b.cursor.record, r.take(b.cursor.number))
		}
	}
	return nil
}
