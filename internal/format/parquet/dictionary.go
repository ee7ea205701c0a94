package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/vec"
)

// dictionary numbers the distinct values of a column chunk.
type dictionary struct {
	plain  []byte   // the entries, as the dictionary page holds them
	starts []uint32 // of each byte array in plain, and the end of the last
	count  int
	slots  []uint64 // open addressing: 32 bits of hash above an entry's number plus one, or 0
}

const firstSlots = 256

func (d *dictionary) reset() {
	d.plain, d.starts, d.count = d.plain[:0], append(d.starts[:0], 0), 0
	d.slots = slices.Grow(d.slots[:0], firstSlots)[:firstSlots]
	clear(d.slots)
}

// insert gives the next number to the entry that was just appended to plain. It keeps slots at most half full.
func (d *dictionary) insert(slot int, hash uint32, spare *[]uint64) {
	d.count++
	d.slots[slot] = uint64(hash)<<32 | uint64(d.count)
	if 2*d.count <= len(d.slots) {
		return
	}
	*spare = append((*spare)[:0], d.slots...)
	size := 2 * len(d.slots)
	d.slots = slices.Grow(d.slots[:0], size)[:size]
	clear(d.slots)
	for _, entry := range *spare {
		if entry == 0 {
			continue
		}
		at := int(entry>>32) & (size - 1)
		for d.slots[at] != 0 {
			at = (at + 1) & (size - 1)
		}
		d.slots[at] = entry
	}
}

// numberWords fills out with the number of each value.
func numberWords[T uint32 | uint64](d *dictionary, out []int32, values []T, spare *[]uint64) {
	entries, slots := cast[T](d.plain), d.slots
	for i, value := range values {
		high, low := bits.Mul64(uint64(value)^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
		hash := uint32((high ^ low) >> 32)
		for at := int(hash); ; at++ {
			at &= len(slots) - 1
			slot := slots[at]
			if slot == 0 {
				out[i] = int32(d.count)
				d.plain = append(d.plain, cast[byte](values[i:i+1])...)
				d.insert(at, hash, spare)
				entries, slots = cast[T](d.plain), d.slots
				break
			}
			if number := int32(slot) - 1; uint32(slot>>32) == hash && entries[number] == value {
				out[i] = number
				break
			}
		}
	}
}

// numberBytes is numberWords for byte arrays.
func (d *dictionary) numberBytes(out []int32, v *vec.Vector, spare *[]uint64) {
	// Hashing first leaves a short loop, in which the processor overlaps the cache misses of several lookups.
	for i := range out {
		out[i] = int32(xxh3.Hash(v.Bytes(i)))
	}
	for i := range out {
		hash, value := uint32(out[i]), v.Bytes(i)
		for at := int(hash); ; at++ {
			at &= len(d.slots) - 1
			slot := d.slots[at]
			if slot == 0 {
				out[i] = int32(d.count)
				d.plain = appendByteArray(d.plain, value)
				d.starts = append(d.starts, uint32(len(d.plain)))
				d.insert(at, hash, spare)
				break
			}
			if number := int32(slot) - 1; uint32(slot>>32) == hash && bytes.Equal(d.entry(number, 0)[4:], value) {
				out[i] = number
				break
			}
		}
	}
}

// entry returns a value in the plain encoding. The width of byte arrays is 0.
func (d *dictionary) entry(number int32, width int) []byte {
	if width == 0 {
		return d.plain[d.starts[number]:d.starts[number+1]]
	}
	return d.plain[int(number)*width:][:width]
}

func appendByteArray(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}
