package state

import "unsafe"

// Column holds one value for each entry of a Table, by id.
type Column interface {
	// Grow makes room for the ids below n. New entries are empty.
	Grow(n int)
	// Clear empties an entry, so that its id can be used again.
	Clear(id uint32)
	// Encode appends an entry's stored form to dst.
	Encode(dst []byte, id uint32) []byte
	// Decode sets an empty entry from its stored form.
	Decode(src []byte, id uint32)
	// Size returns the bytes held, in constant time.
	Size() int
	// Release gives back the memory of a column whose entries are all empty. Grow comes before its next use.
	Release()
}

// grown returns s with length n, and no spare capacity that a memory budget would not know of.
func grown[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	larger := make([]T, n)
	copy(larger, s)
	return larger
}

// Cells is a Column of fixed-size values. T holds no pointer, and its zero value is an empty entry.
// Its bytes are its stored form, so a change to T's layout is a change of the checkpoint format.
type Cells[T any] struct{ At []T }

func (c *Cells[T]) Grow(n int)      { c.At = grown(c.At, n) }
func (c *Cells[T]) Clear(id uint32) { clear(c.At[id : id+1]) }
func (c *Cells[T]) Release()        { c.At = nil }
func (c *Cells[T]) Size() int       { return len(c.At) * int(unsafe.Sizeof(*new(T))) }

func (c *Cells[T]) Encode(dst []byte, id uint32) []byte { return append(dst, c.bytes(id)...) }
func (c *Cells[T]) Decode(src []byte, id uint32)        { copy(c.bytes(id), src) }

func (c *Cells[T]) bytes(id uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&c.At[id])), unsafe.Sizeof(c.At[id]))
}

// Blobs is a Column of byte strings in one arena.
type Blobs struct {
	spans   []span
	arena   []byte
	garbage int // bytes of the arena that no span covers
}

type span struct {
	offset       int
	length, room uint32
}

// Get returns an entry, which may be changed in place. It is valid until the next Set or Append of any entry.
func (b *Blobs) Get(id uint32) []byte {
	s := b.spans[id]
	return b.arena[s.offset : s.offset+int(s.length) : s.offset+int(s.length)]
}

// Set replaces an entry.
func (b *Blobs) Set(id uint32, value []byte) {
	b.Truncate(id, 0)
	b.Append(id, value)
}

// Truncate cuts an entry to its first n bytes.
func (b *Blobs) Truncate(id uint32, n int) { b.spans[id].length = uint32(n) }

// Append adds to an entry, at a cost that follows the length of value.
func (b *Blobs) Append(id uint32, value []byte) {
	s := &b.spans[id]
	if need := int(s.length) + len(value); need > int(s.room) {
		b.move(id, need+int(s.length)/2)
	}
	s.length += uint32(copy(b.arena[s.offset+int(s.length):], value))
}

// Reserve makes room for an entry to grow to n bytes in place.
func (b *Blobs) Reserve(id uint32, n int) {
	if n > int(b.spans[id].room) {
		b.move(id, n)
	}
}

// move gives an entry the given room at the end of the arena.
func (b *Blobs) move(id uint32, room int) {
	if room > maxBlob {
		panic(entryTooLarge())
	}
	old := b.Get(id)
	b.Clear(id)
	if cap(b.arena)-len(b.arena) < room {
		b.rebuild(room)
	}
	offset := len(b.arena)
	b.arena = b.arena[:offset+room]
	b.spans[id] = span{offset, uint32(copy(b.arena[offset:], old)), uint32(room)}
}

// rebuild copies the entries, without the garbage between them, to an arena that has the given room and more.
func (b *Blobs) rebuild(room int) {
	live := len(b.arena) - b.garbage + room
	// The slack pays for the next rebuild, which walks every span.
	arena := make([]byte, 0, live+live/2+len(b.spans))
	for i := range b.spans {
		if s := &b.spans[i]; s.room > 0 {
			offset := len(arena)
			arena = append(arena, b.arena[s.offset:s.offset+int(s.room)]...)
			s.offset = offset
		}
	}
	b.arena, b.garbage = arena, 0
}

// Rewind uses the arena again from its start if it holds no entry, which spares the next entries a rebuild.
func (b *Blobs) Rewind() {
	if b.garbage == len(b.arena) {
		b.arena, b.garbage = b.arena[:0], 0
	}
}

// growth returns the size of the next arena if that is soon to be made, and else 0.
func (b *Blobs) growth() int {
	if len(b.arena) < cap(b.arena)/8*7 {
		return 0
	}
	return (cap(b.arena) - b.garbage) / 2 * 3
}

func (b *Blobs) Clear(id uint32) {
	b.garbage += int(b.spans[id].room)
	b.spans[id] = span{}
}

func (b *Blobs) Release()                            { *b = Blobs{} }
func (b *Blobs) Grow(n int)                          { b.spans = grown(b.spans, n) }
func (b *Blobs) Encode(dst []byte, id uint32) []byte { return append(dst, b.Get(id)...) }
func (b *Blobs) Decode(src []byte, id uint32)        { b.Set(id, src) }
func (b *Blobs) Size() int                           { return cap(b.arena) + len(b.spans)*int(unsafe.Sizeof(span{})) }
