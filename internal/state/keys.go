// Package state keeps keyed state in flat hash tables with dense ids and column-wise values, free of Go pointers.
package state

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// KeyGroups is the fixed number of slices of the key space. Shards own whole groups, and checkpoints record
// each entry's group, so a restart may change the number of shards.
const KeyGroups = 256

const groupShift = 56

// Shard returns which of n shards owns the key with the given hash.
func Shard(hash uint64, n int) int { return int(hash >> groupShift * uint64(n) / KeyGroups) }

// hashIn returns the hash of a key that belongs to the given key group.
func hashIn(group uint8, key []byte) uint64 {
	return uint64(group)<<groupShift | xxh3.Hash(key)&(1<<groupShift-1)
}

// KeyWidth returns the length of every key made of the given types, or -1 if lengths vary.
func KeyWidth(columns []*types.Type) int {
	total := 0
	for _, t := range columns {
		width := vec.EncodedWidth(t)
		if width == 0 {
			return -1
		}
		total += width
	}
	return total
}

// Keys is the encoded keys of a chunk of rows. The top byte of a hash is the key group.
type Keys struct {
	Hashes []uint64
	data   []byte
	width  int     // of every key, or -1
	ends   []int32 // of each key in data, if width is -1
}

// Len returns the number of keys.
func (k *Keys) Len() int { return len(k.Hashes) }

// At returns key i: its columns as vec.Vector.EncodeKey writes them.
func (k *Keys) At(i int) []byte {
	if k.width >= 0 {
		return k.data[i*k.width : (i+1)*k.width]
	}
	if i == 0 {
		return k.data[:k.ends[0]]
	}
	return k.data[k.ends[i-1]:k.ends[i]]
}

// Reset empties k, for keys of any length.
func (k *Keys) Reset() { k.Hashes, k.data, k.ends, k.width = k.Hashes[:0], k.data[:0], k.ends[:0], -1 }

// AppendUnder adds a key that lives in the same key group as the key with the given hash.
func (k *Keys) AppendUnder(owner uint64, key []byte) {
	k.data = append(k.data, key...)
	k.ends = append(k.ends, int32(len(k.data)))
	k.Hashes = append(k.Hashes, hashIn(uint8(owner>>groupShift), key))
}

// Encode sets k to the keys of n rows.
func (k *Keys) Encode(columns []*vec.Vector, n int) {
	k.Reset()
	var few [8]*types.Type
	columnTypes := few[:0]
	for _, column := range columns {
		columnTypes = append(columnTypes, column.Type)
	}
	if k.width = KeyWidth(columnTypes); k.width >= 0 {
		k.data = slices.Grow(k.data, n*k.width)[:n*k.width]
		at := 0
		for _, column := range columns {
			at = k.encodeFixed(column, at)
		}
	} else {
		k.encodeVariable(columns, n)
	}
	k.Hashes = slices.Grow(k.Hashes, n)[:n]
	for i := range k.Hashes {
		k.Hashes[i] = xxh3.Hash(k.At(i))
	}
}

// encodeFixed writes one column at offset at of every key, and returns the offset after it.
func (k *Keys) encodeFixed(v *vec.Vector, at int) int {
	end, data, stride := at+vec.EncodedWidth(v.Type), k.data, k.width
	switch plain := !v.Type.IsFloating(); {
	case v.Type.Kind == types.KindStruct:
		for i := range v.Len {
			data[i*stride+at] = vec.EncodedPresent
		}
		next := at + 1
		for _, child := range v.Children {
			next = k.encodeFixed(child, next)
		}
	case plain && v.Type.Width() == 8:
		for i, value := range vec.Values[int64](v) {
			cell := data[i*stride+at:][:9]
			cell[0] = vec.EncodedPresent
			binary.LittleEndian.PutUint64(cell[1:], uint64(value))
		}
	case plain && v.Type.Width() == 4:
		for i, value := range vec.Values[int32](v) {
			cell := data[i*stride+at:][:5]
			cell[0] = vec.EncodedPresent
			binary.LittleEndian.PutUint32(cell[1:], uint32(value))
		}
	default:
		for i := range v.Len {
			v.EncodeKey(data[:i*stride+at], i)
		}
	}
	for i := range min(v.Len, 64*len(v.Nulls)) {
		if v.IsNull(i) {
			clear(data[i*stride+at : i*stride+end])
		}
	}
	return end
}

// keyPart is a column of a key, or a field of one.
type keyPart struct {
	*vec.Vector
	kind keyPartKind
}

type keyPartKind uint8

const (
	anyPart keyPartKind = iota
	structPart
	wordPart
	halfWordPart
	bytesPart
)

// appendParts also returns the most bytes that the parts take in n rows, leaving out those of kind anyPart.
func appendParts(parts []keyPart, columns []*vec.Vector, n int) (_ []keyPart, size int) {
	for _, v := range columns {
		switch plain := !v.Type.IsFloating(); {
		case v.Type.Kind == types.KindStruct && !v.HasNulls():
			var fields int
			parts, fields = appendParts(append(parts, keyPart{v, structPart}), v.Children, n)
			size += n + fields
		case v.Type.HoldsBytes():
			parts, size = append(parts, keyPart{v, bytesPart}), size+2*n+int(v.Offsets[n]-v.Offsets[0])
		case plain && v.Type.Width() == 8:
			parts, size = append(parts, keyPart{v, wordPart}), size+9*n
		case plain && v.Type.Width() == 4:
			parts, size = append(parts, keyPart{v, halfWordPart}), size+5*n
		default:
			parts = append(parts, keyPart{v, anyPart})
		}
	}
	return parts, size
}

// encodeVariable writes the usual values itself, and a short text as one block, since calls would take most of the time.
func (k *Keys) encodeVariable(columns []*vec.Vector, n int) {
	var few [8]keyPart
	parts, size := appendParts(few[:0], columns, n)
	size += vec.CopyBlock
	data, at := slices.Grow(k.data, size), 0
	data, ends := data[:cap(data)], slices.Grow(k.ends, n)[:n]
	for i := range ends {
		for _, part := range parts {
			if !part.HasNulls() || !part.IsNull(i) {
				data[at] = vec.EncodedPresent
				switch part.kind {
				case structPart:
					at++
					continue
				case wordPart:
					*(*[8]byte)(data[at+1 : at+9]) = [8]byte(part.Data[8*i : 8*i+8])
					at += 9
					continue
				case halfWordPart:
					*(*[4]byte)(data[at+1 : at+5]) = [4]byte(part.Data[4*i : 4*i+4])
					at += 5
					continue
				case bytesPart:
					if from, to := part.Bounds(i); to-from <= vec.CopyBlock && from+vec.CopyBlock <= len(part.Data) {
						data[at+1] = byte(to - from)
						vec.MoveBlock((*vec.Block)(data[at+2:at+2+vec.CopyBlock]), (*vec.Block)(part.Data[from:from+vec.CopyBlock]))
						at += 2 + to - from
						continue
					}
				}
			}
			data = part.EncodeKey(data[:at], i)
			at, data = len(data), slices.Grow(data, size)
			data = data[:cap(data)]
		}
		ends[i] = int32(at)
	}
	k.data, k.ends = data[:at], ends
}

// Gather sets k to the given keys of src.
func (k *Keys) Gather(src *Keys, rows []int32) {
	k.Reset()
	k.width, k.Hashes = src.width, slices.Grow(k.Hashes, len(rows))[:len(rows)]
	for i, row := range rows {
		k.Hashes[i] = src.Hashes[row]
	}
	if width := k.width; width >= 8 { // by words, of which the last may overlap, since a call for each key costs more
		k.data = slices.Grow(k.data, len(rows)*width)[:len(rows)*width]
		for i, row := range rows {
			from, to := src.data[int(row)*width:][:width], k.data[i*width:][:width]
			for at := 0; at < width-8; at += 8 {
				*(*[8]byte)(to[at:]) = [8]byte(from[at:])
			}
			*(*[8]byte)(to[width-8:]) = [8]byte(from[width-8:])
		}
		return
	}
	data := slices.Grow(k.data, len(src.data)*len(rows)/max(src.Len(), 1)+vec.CopyBlock)
	for _, row := range rows {
		if key, at := src.At(int(row)), len(data); len(key) <= vec.CopyBlock && min(cap(key), cap(data)-at) >= vec.CopyBlock {
			vec.MoveBlock((*vec.Block)(data[at:at+vec.CopyBlock]), (*vec.Block)(key[:vec.CopyBlock]))
			data = data[:at+len(key)]
		} else {
			data = append(data, key...)
		}
		if k.width < 0 {
			k.ends = append(k.ends, int32(len(data)))
		}
	}
	k.data = data
}
