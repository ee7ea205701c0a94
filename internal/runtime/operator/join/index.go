package join

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// keyIndex numbers the keys of a Table.
type keyIndex interface {
	// find sets the number of each row's key, or noKey. It may use encoded as scratch space.
	find(numbers []int32, keys []*vec.Vector, encoded *state.Keys)
}

const noKey = -1

// newKeyIndex takes numbers that are noKey for the rows to leave out. It sets the others, and returns a bound on them.
func newKeyIndex(numbers []int32, keys []*vec.Vector) (_ keyIndex, limit int) {
	if len(keys) == 1 && !keys[0].Type.IsFloating() {
		switch keys[0].Type.Width() {
		case 4:
			if index, count := newRankIndex[int32](numbers, keys[0]); index != nil {
				return index, count
			}
		case 8:
			if index, count := newRankIndex[int64](numbers, keys[0]); index != nil {
				return index, count
			}
		}
	}
	return newHashIndex(numbers, keys), len(numbers)
}

// rankIndex has a bit for each integer in a range, and numbers the keys in their order. It needs no hashing,
// and is many times smaller than a hash table, so that it stays in cache.
type rankIndex[T int32 | int64] struct {
	least int64
	words []rankWord
}

type rankWord struct {
	bits   uint64
	before int32 // the bits that are set in earlier words
}

// A rankIndex may have a word for each row, and up to so many more if that is not out of proportion to a small table.
const freeRankWords = 1 << 17

// newRankIndex returns nil if the keys are too far apart, or if NULL is one.
func newRankIndex[T int32 | int64](numbers []int32, column *vec.Vector) (_ *rankIndex[T], count int) {
	keys, least, most := vec.Values[T](column)[:len(numbers)], int64(math.MaxInt64), int64(math.MinInt64)
	for row, key := range keys {
		if numbers[row] != noKey {
			if least, most = min(least, int64(key)), max(most, int64(key)); column.IsNull(row) {
				return nil, 0
			}
		}
	}
	last := uint64(most-least) / 64
	if most < least || last >= uint64(min(freeRankWords, 1024*len(keys))+len(keys)) {
		return nil, 0
	}
	index := &rankIndex[T]{least, make([]rankWord, last+1)}
	for row, key := range keys {
		if bit := uint64(int64(key) - least); numbers[row] != noKey {
			index.words[bit/64].bits |= 1 << (bit % 64)
		}
	}
	for i := range index.words {
		index.words[i].before = int32(count)
		count += bits.OnesCount64(index.words[i].bits)
	}
	for row, key := range keys {
		if numbers[row] != noKey {
			numbers[row] = index.rank(key)
		}
	}
	return index, count
}

func (x *rankIndex[T]) rank(key T) int32 {
	bit := uint64(int64(key) - x.least)
	if bit/64 >= uint64(len(x.words)) {
		return noKey
	}
	word := &x.words[bit/64]
	upTo := word.bits << (63 - bit%64)
	return (word.before+int32(bits.OnesCount64(upTo)))&int32(int64(upTo)>>63) - 1
}

func (x *rankIndex[T]) find(numbers []int32, keys []*vec.Vector, _ *state.Keys) {
	for row, key := range vec.Values[T](keys[0])[:len(numbers)] {
		numbers[row] = x.rank(key)
	}
	for row := range min(len(numbers), 64*len(keys[0].Nulls)) {
		if keys[0].IsNull(row) {
			numbers[row] = noKey
		}
	}
}

// hashIndex numbers each key by the first row that has it.
type hashIndex struct {
	keys  state.Keys // by row
	slots []hashSlot
}

type hashSlot struct {
	tag   uint32
	first int32 // plus one, so that 0 is an empty slot
}

func newHashIndex(numbers []int32, keys []*vec.Vector) *hashIndex {
	x := &hashIndex{slots: make([]hashSlot, 1<<bits.Len(uint(len(numbers)+len(numbers)/2)))}
	x.keys.Encode(keys, len(numbers))
	for row, hash := range x.keys.Hashes {
		if row%prefetched == 0 {
			x.prefetch(x.keys.Hashes[row:])
		}
		if numbers[row] != noKey {
			slot := x.slot(hash, x.keys.At(row))
			if slot.first == 0 {
				*slot = hashSlot{uint32(hash >> 32), int32(row) + 1}
			}
			numbers[row] = slot.first - 1
		}
	}
	return x
}

func (x *hashIndex) find(numbers []int32, keys []*vec.Vector, encoded *state.Keys) {
	encoded.Encode(keys, len(numbers))
	for row, hash := range encoded.Hashes {
		if row%prefetched == 0 {
			x.prefetch(encoded.Hashes[row:])
		}
		numbers[row] = x.slot(hash, encoded.At(row)).first - 1
	}
}

// prefetched is how many keys' slots are fetched together.
const prefetched = 64

// prefetch loads the slots of the next keys, and then what those point to, so that their cache misses overlap.
// Its result means nothing, and only keeps the loads from being dropped.
//
//go:noinline
func (x *hashIndex) prefetch(hashes []uint64) (sum int32) {
	if len(x.slots) <= 1<<14 {
		return 0
	}
	mask := uint64(len(x.slots) - 1)
	hashes = hashes[:min(len(hashes), prefetched)]
	for _, hash := range hashes {
		sum += x.slots[hash&mask].first
	}
	for _, hash := range hashes {
		if slot := x.slots[hash&mask]; slot.first != 0 && slot.tag == uint32(hash>>32) {
			if key := x.keys.At(int(slot.first - 1)); len(key) > 0 {
				sum += int32(key[0])
			}
		}
	}
	return sum
}

// slot returns the slot of a key, or the empty one where it belongs.
func (x *hashIndex) slot(hash uint64, key []byte) *hashSlot {
	mask := uint64(len(x.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := &x.slots[at]
		if slot.first == 0 || slot.tag == uint32(hash>>32) && bytes.Equal(x.keys.At(int(slot.first-1)), key) {
			return slot
		}
	}
}
