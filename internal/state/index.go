package state

import "bytes"

// A slot of the index is the low half of a key's hash over its id plus one, and 0 when empty. So the index
// grows, and closes the gap that a deletion leaves, without reading a key.
type slot uint64

func newSlot(hash uint64, id uint32) slot { return slot(hash<<32 | uint64(id+1)) }
func (s slot) tag() uint32                { return uint32(s >> 32) }
func (s slot) id() uint32                 { return uint32(s) - 1 }

// probe returns the place of key in the index and its id, or the empty place where it belongs and Missing.
func (t *Table) probe(hash uint64, key []byte) (uint32, uint32) {
	slots, tag := t.slots, uint32(hash)
	mask := uint32(len(slots) - 1)
	for at := tag & mask; ; at = (at + 1) & mask {
		s := slots[at]
		if s == 0 || s.tag() == tag && bytes.Equal(t.Key(s.id()), key) {
			return at, s.id()
		}
	}
}

// probeBatch is how many keys' slots are fetched together.
const probeBatch = 64

// cachedSlots is the size of index up to which it is likely to be in cache anyway.
const cachedSlots = 1 << 14

// prefetch loads the slots of the keys that are probed next, and then the keys that those point to.
// The loads do not depend on each other, so their cache misses overlap.
func (t *Table) prefetch(hashes []uint64) {
	if len(t.slots) <= cachedSlots {
		return
	}
	mask, sum := uint32(len(t.slots)-1), slot(0)
	hashes = hashes[:min(len(hashes), probeBatch)]
	for _, hash := range hashes {
		sum += t.slots[uint32(hash)&mask]
	}
	if t.keyWidth > 0 {
		for _, hash := range hashes {
			if s := t.slots[uint32(hash)&mask]; s != 0 && s.tag() == uint32(hash) {
				sum += slot(t.fixedKeys.at(s.id(), t.keyWidth)[0])
			}
		}
	}
	t.prefetched = sum
}

const (
	leastSlots  = 16
	sparseSlots = 1 << 12
	slotsInPage = 4096 / 8
)

// indexIsFull keeps an index sparse while that costs little, since a collision is a branch that the processor cannot guess.
func indexIsFull(keys, slots int) bool {
	return keys*8 > slots*5 || keys*8 > slots && slots < sparseSlots
}

// reserveSlots makes room in the index for n more keys.
func (t *Table) reserveSlots(n int) {
	size := len(t.slots)
	for indexIsFull(t.count+n, size) {
		size *= 2
	}
	if size == len(t.slots) {
		return
	}
	slots, mask := allocate[slot](size), uint32(size-1)
	for at := 0; at < size; at += slotsInPage { // a fresh page that is read first faults twice
		slots[at] = 0
	}
	for _, s := range t.slots {
		if s != 0 {
			at := s.tag() & mask
			for slots[at] != 0 {
				at = (at + 1) & mask
			}
			slots[at] = s
		}
	}
	t.slots = slots
}

// placeOf returns where an entry is in the index, without reading a key.
func (t *Table) placeOf(id uint32, hash uint64) uint32 {
	mask := uint32(len(t.slots) - 1)
	at := uint32(hash) & mask
	for t.slots[at].id() != id {
		at = (at + 1) & mask
	}
	return at
}

// vacate empties a place, and moves back the slots whose probes passed over it.
func (t *Table) vacate(hole uint32) {
	mask := uint32(len(t.slots) - 1)
	for at := (hole + 1) & mask; t.slots[at] != 0; at = (at + 1) & mask {
		if s := t.slots[at]; (at-s.tag())&mask >= (at-hole)&mask {
			t.slots[hole], hole = s, at
		}
	}
	t.slots[hole] = 0
}
