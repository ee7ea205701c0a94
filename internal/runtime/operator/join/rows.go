package join

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// storedRow is a row in a page, and perhaps the rows after it: its order, how many copies of it there are, how many
// matches it has, and its values after their length. This is also its form in checkpoints.
type storedRow []byte

const rowHeader = 20

func (r storedRow) order() int64        { return int64(binary.LittleEndian.Uint64(r)) }
func (r storedRow) copies() uint32      { return binary.LittleEndian.Uint32(r[8:]) }
func (r storedRow) matches() uint32     { return binary.LittleEndian.Uint32(r[12:]) }
func (r storedRow) size() int           { return rowHeader + int(binary.LittleEndian.Uint32(r[16:])) }
func (r storedRow) values() []byte      { return r[rowHeader:r.size()] }
func (r storedRow) setOrder(at int64)   { binary.LittleEndian.PutUint64(r, uint64(at)) }
func (r storedRow) setCopies(n uint32)  { binary.LittleEndian.PutUint32(r[8:], n) }
func (r storedRow) setMatches(n uint32) { binary.LittleEndian.PutUint32(r[12:], n) }

// encodeRow returns one copy of a row, in the space of r.
func encodeRow(r storedRow, columns []*vec.Vector, row int) storedRow {
	r = append(r[:0], make([]byte, rowHeader)...)
	for _, column := range columns {
		r = column.Encode(r, row)
	}
	r.setCopies(1)
	binary.LittleEndian.PutUint32(r[16:], uint32(len(r)-rowHeader))
	return r
}

// appendTo adds the row's values to a batch.
func (r storedRow) appendTo(b *vec.Batch) {
	values := r.values()
	for _, column := range b.Columns {
		values = column.AppendEncoded(values)
	}
	b.Len++
}

// sizeThrough returns the bytes that a page's rows take up to and with the given order.
func sizeThrough(page []byte, order int64) (size int) {
	for size < len(page) && storedRow(page[size:]).order() <= order {
		size += storedRow(page[size:]).size()
	}
	return size
}

// directory lists a key's pages in order: for each, an order that none of its rows is above, and its number.
type directory []byte

const directoryEntry = 16

func (d directory) len() int { return len(d) / directoryEntry }

func (d directory) last(place int) int64 {
	return int64(binary.LittleEndian.Uint64(d[place*directoryEntry:]))
}

func (d directory) number(place int) []byte { return d[place*directoryEntry+8:][:8] }

// after returns the place of the first page that may have a row above the given order. The tail's is len.
func (d directory) after(order int64) int {
	return sort.Search(d.len(), func(place int) bool { return d.last(place) > order })
}

// pageBytes is the size past which a page is split. It bounds what a probe skips and what a change rewrites.
const pageBytes = 4096

// rowStore keeps each key's rows sorted by an order, and equal orders as they came. The last rows, the tail, are in
// the key's own entry, so most keys cost one look-up. Earlier ones are in pages that are entries of a second table,
// so a key with many rows is searched, checkpointed and spilled a page at a time.
type rowStore struct {
	keys        *state.Table
	heads       state.Cells[rowsHead]
	directories state.Blobs
	tails       state.Blobs

	pages    *state.Table
	contents state.Blobs

	// usualTail is half as much again as the size that tails lately had when their first rows went. A tail that starts
	// to grow gets that room at once, where it would otherwise be moved several times.
	usualTail int

	pageKey  []byte
	pageKeys state.Keys
}

type rowsHead struct {
	last  int64  // no row's order is above it
	pages uint64 // numbers given out
}

// page is some rows of the key with an id: its tail, or else the entry of pages with an id.
type page struct{ key, id uint32 }

const tailPage = state.Missing

// rowRef is where a row is. It is valid until rows are added to its page or taken out.
type rowRef struct {
	page
	offset int
}

func newRowStore(layout state.Layout, keyWidth int) *rowStore {
	s := &rowStore{}
	layout.Columns = []string{"head", "directory", "tail"}
	s.keys = state.NewTable(layout, keyWidth, &s.heads, &s.directories, &s.tails)
	if layout.Name, layout.Columns = "pages of "+layout.Name, []string{"rows"}; keyWidth >= 0 {
		keyWidth += 8
	}
	s.pages = state.NewTable(layout, keyWidth, &s.contents)
	return s
}

func (s *rowStore) directory(key uint32) directory { return s.directories.Get(key) }

func (s *rowStore) keyOfPage(key uint32, number []byte) *state.Keys {
	s.pageKey = append(append(s.pageKey[:0], s.keys.Key(key)...), number...)
	s.pageKeys.Reset()
	s.pageKeys.AppendUnder(s.keys.GroupHash(key), s.pageKey)
	return &s.pageKeys
}

// page returns the page at a place of a key's directory.
func (s *rowStore) page(key uint32, place int) page {
	d := s.directory(key)
	if place == d.len() {
		return page{key, tailPage}
	}
	return page{key, s.pages.Find(s.keyOfPage(key, d.number(place)))[0]}
}

func (s *rowStore) blob(p page) (*state.Blobs, uint32) {
	if p.id == tailPage {
		return &s.tails, p.key
	}
	return &s.contents, p.id
}

func (s *rowStore) rows(p page) []byte {
	blobs, id := s.blob(p)
	return blobs.Get(id)
}

// edit returns the rows of a page, to be changed in place.
func (s *rowStore) edit(p page) []byte {
	if p.id == tailPage {
		s.keys.Touch(p.key)
	} else {
		s.pages.Touch(p.id)
	}
	return s.rows(p)
}

func (s *rowStore) row(at rowRef) storedRow     { return s.rows(at.page)[at.offset:] }
func (s *rowStore) editRow(at rowRef) storedRow { return s.edit(at.page)[at.offset:] }

// scan shows visit a key's rows with orders from low through high, until it returns false.
func (s *rowStore) scan(key uint32, low, high int64, visit func(rowRef, storedRow) bool) {
	d, place := s.directory(key), 0
	if d.len() > 0 && low > math.MinInt64 {
		place = d.after(low - 1)
	}
	for ; place <= d.len(); place++ {
		p := s.page(key, place)
		rows := s.rows(p)
		for offset := 0; offset < len(rows); {
			r := storedRow(rows[offset:])
			if order := r.order(); order > high || order >= low && !visit(rowRef{p, offset}, r) {
				return
			}
			offset += r.size()
		}
	}
}

// firstFrom returns the lowest order of a key's rows that is at least low, or state.Never.
func (s *rowStore) firstFrom(key uint32, low int64) int64 {
	first := int64(state.Never)
	s.scan(key, low, math.MaxInt64, func(_ rowRef, r storedRow) bool {
		first = r.order()
		return false
	})
	return first
}

// lastThrough returns the last of a key's rows whose order is at most high, or nil.
func (s *rowStore) lastThrough(key uint32, high int64) (last storedRow) {
	for place := s.directory(key).after(high); place >= 0 && last == nil; place-- {
		for r := storedRow(s.rows(s.page(key, place))); len(r) > 0 && r.order() <= high; r = r[r.size():] {
			last = r
		}
	}
	return last
}

func (s *rowStore) insert(key uint32, r storedRow) {
	order, head, place := r.order(), &s.heads.At[key], s.directory(key).len()
	atEnd := order >= head.last
	if head.last = max(head.last, order); !atEnd {
		place = s.directory(key).after(order)
	}
	p := s.page(key, place)
	s.keys.Touch(key)
	blobs, id := s.blob(p)
	if size := len(blobs.Get(id)); p.id == tailPage && size > 0 && size < 2*len(r) {
		blobs.Reserve(id, s.usualTail)
	}
	blobs.Append(id, r)
	rows := s.edit(p)
	if before := rows[:len(rows)-len(r)]; !atEnd {
		at := sizeThrough(before, order)
		copy(rows[at+len(r):], before[at:])
		copy(rows[at:], r)
	}
	if len(rows) > pageBytes {
		// Rows that come in order leave their pages full.
		if atEnd {
			s.split(p, place, len(rows))
		} else {
			s.split(p, place, len(rows)/2)
		}
	}
}

// split moves about so many of a page's first bytes, but never its last row, to a new page before it.
func (s *rowStore) split(p page, place, size int) {
	rows, moved, last := s.rows(p), 0, int64(0)
	for r := storedRow(rows); moved < size && r.size() < len(r); r = rows[moved:] {
		moved, last = moved+r.size(), r.order()
	}
	if moved == 0 {
		return // it is one large row
	}
	var entry [directoryEntry]byte
	binary.LittleEndian.PutUint64(entry[:], uint64(last))
	binary.LittleEndian.PutUint64(entry[8:], s.heads.At[p.key].pages)
	s.heads.At[p.key].pages++
	s.directories.Append(p.key, entry[:])
	d := s.directory(p.key)[place*directoryEntry:]
	copy(d[directoryEntry:], d)
	copy(d, entry[:])
	ids, _ := s.pages.Intern(s.keyOfPage(p.key, entry[8:]))
	s.contents.Set(ids[0], s.rows(p)[:moved])
	s.cut(p, moved)
}

// cut takes the first bytes off a page.
func (s *rowStore) cut(p page, size int) {
	rows := s.edit(p)
	blobs, id := s.blob(p)
	blobs.Truncate(id, copy(rows, rows[size:]))
}

// sweep takes the rows that have no copies out of a page, and drops a page that this empties.
func (s *rowStore) sweep(p page) {
	rows, kept := s.edit(p), 0
	for offset := 0; offset < len(rows); {
		r := storedRow(rows[offset:])
		size := r.size()
		if offset += size; r.copies() > 0 {
			kept += copy(rows[kept:], r[:size])
		}
	}
	if kept > 0 || p.id == tailPage {
		blobs, id := s.blob(p)
		blobs.Truncate(id, kept)
		return
	}
	d, key := s.directory(p.key), s.pages.Key(p.id)
	place := 0
	if order := storedRow(rows).order(); order > math.MinInt64 {
		place = d.after(order - 1)
	}
	for !slices.Equal(d.number(place), key[len(key)-8:]) {
		place++
	}
	s.pages.Delete(p.id)
	s.unlist(p.key, place, place+1)
}

// unlist takes the pages at the places from up to to out of a key's directory.
func (s *rowStore) unlist(key uint32, from, to int) {
	s.keys.Touch(key)
	s.directories.Truncate(key, len(slices.Delete(s.directory(key), from*directoryEntry, to*directoryEntry)))
}

// dropThrough removes a key's rows whose order is at most high.
func (s *rowStore) dropThrough(key uint32, high int64) {
	s.usualTail += (min(len(s.tails.Get(key)), pageBytes)*3/2 - s.usualTail) / 16
	whole := s.directory(key).after(high)
	for place := range whole {
		s.pages.Delete(s.page(key, place).id)
	}
	s.unlist(key, 0, whole)
	p := s.page(key, 0)
	switch size := sizeThrough(s.rows(p), high); {
	case size == len(s.rows(p)) && p.id != tailPage: // its last rows were swept
		s.pages.Delete(p.id)
		s.unlist(key, 0, 1)
	case size > 0:
		s.cut(p, size)
	}
}

// release deletes the entry of a key if it has no rows, and reports whether it did.
func (s *rowStore) release(key uint32) bool {
	empty := len(s.tails.Get(key)) == 0 && s.directory(key).len() == 0
	if empty {
		s.keys.Delete(key)
	}
	return empty
}
