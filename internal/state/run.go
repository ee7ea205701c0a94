package state

import (
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"
)

// orderOf returns a key's place in a run. It avoids the bits that the index goes by, or entries that come back
// in a run's order would all collide there.
func orderOf(hash uint64) uint32 { return uint32(hash >> orderShift) }

const orderShift = 24

// run is an immutable file of entries in the order of their hashes. Each is its hash, a length, and its record as
// a checkpoint has it. A key lives in one place only: an entry that goes back to memory is struck from live.
type run struct {
	*scratch
	records int
	filter  filter
	orders  []uint32 // of each block's first record; equal ones are never in two blocks
	firsts  []uint32 // the number of that record
	blocks  []extent
	timers  []timerList

	live, touched, pending bitset
}

// memory returns the bytes that the run holds outside its file.
func (r *run) memory() int {
	return filterLineSize*len(r.filter.lines) + cap(r.blocks)*int(8+unsafe.Sizeof(extent{})) +
		cap(r.timers)*int(unsafe.Sizeof(timerList{})) + 8*(len(r.live.words)+len(r.touched.words)+len(r.pending.words))
}

// take strikes out a record, and returns the flags of its entry.
func (r *run) take(number uint32) (flags entry) {
	r.live.remove(number)
	if r.touched.remove(number) {
		flags |= entryTouched
	}
	if r.pending.remove(number) {
		flags |= entryPending
	}
	return flags
}

// cursor reads the records of runs.
type cursor struct {
	window
	run   *run
	block int
	rest  []byte // of the block

	// The record at hand, which is valid until the cursor moves.
	number uint32
	hash   uint64
	record []byte
}

// open moves to the first record of a block.
func (c *cursor) open(r *run, block int) (err error) {
	if c.rest, err = c.read(r.scratch, r.blocks[block]); err == nil {
		c.run, c.block, c.number = r, block, r.firsts[block]-1
		c.step()
	}
	return err
}

func (c *cursor) step() {
	c.number, c.hash = c.number+1, binary.LittleEndian.Uint64(c.rest)
	c.record, c.rest = CutBytes(c.rest[8:])
}

// seek moves to the record with the given number.
func (c *cursor) seek(r *run, number uint32) error {
	if c.run != r || number < c.number || c.block+1 < len(r.firsts) && number >= r.firsts[c.block+1] {
		if err := c.open(r, lastAtMost(r.firsts, number)); err != nil {
			return err
		}
	}
	for c.number < number {
		c.step()
	}
	return nil
}

// find moves to the live record of a key, if the run has one.
func (c *cursor) find(r *run, hash uint64, key []byte) (bool, error) {
	order := orderOf(hash)
	block := lastAtMost(r.orders, order)
	if block < 0 {
		return false, nil
	}
	if c.run != r || c.block != block || orderOf(c.hash) >= order {
		if err := c.open(r, block); err != nil {
			return false, err
		}
	}
	for ; orderOf(c.hash) <= order; c.step() {
		if c.hash == hash && r.live.has(c.number) {
			if found, _ := CutBytes(c.record[recordKey:]); slices.Equal(found, key) {
				return true, nil
			}
		}
		if len(c.rest) == 0 {
			break
		}
	}
	return false, nil
}

// each shows visit the given records of a run.
func (c *cursor) each(r *run, records *bitset, visit func(record []byte) error) error {
	for number, ok := records.next(0); ok; number, ok = records.next(number + 1) {
		if err := c.seek(r, number); err != nil {
			return err
		}
		if err := visit(c.record); err != nil {
			return err
		}
	}
	return nil
}

// lastAtMost returns the place of the last of the rising values that is not above limit, or -1.
func lastAtMost(values []uint32, limit uint32) int {
	return sort.Search(len(values), func(i int) bool { return values[i] > limit }) - 1
}

// timerList is the expiries of a stretch of a run's records, in order, in blocks that follow each other.
// Each is a time and a record's number.
type timerList struct {
	offset      int64
	taken, size int
	next        int64 // the first time that is not taken, or Never
}

const (
	timerSize     = 12
	timersInBlock = 128
)

// markDue makes the live records that expire at or before through pending.
func (r *run) markDue(w *window, through int64) error {
	for i := range r.timers {
		for list := &r.timers[i]; list.next <= through && list.next != Never; {
			block := list.taken / timersInBlock
			timers, err := w.read(r.scratch, extent{
				list.offset + int64(block)*(timersInBlock*timerSize+checksumSize),
				min(timersInBlock, list.size-block*timersInBlock)*timerSize + checksumSize,
			})
			if err != nil {
				return err
			}
			for timers = timers[list.taken%timersInBlock*timerSize:]; len(timers) > 0; timers = timers[timerSize:] {
				if list.next = int64(binary.LittleEndian.Uint64(timers)); list.next > through {
					break
				}
				if number := binary.LittleEndian.Uint32(timers[8:]); r.live.has(number) {
					r.pending.add(number, r.records)
				}
				list.taken++
			}
			if list.taken == list.size {
				list.next = Never
			}
		}
	}
	return nil
}
