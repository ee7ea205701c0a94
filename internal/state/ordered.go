package state

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Ordered holds, for each owner, byte strings in order with a count of each. An owner's are a B+ tree whose pages
// are the table's entries, so a change costs a few pages, in time and in the checkpoint, however many items there are.
//
// A page is a leaf flag, the number of pages made so far (kept in the root, page 0), and then its items: a length,
// the bytes and an eight-byte value. In a leaf that is a count. Elsewhere it is the page that holds the items from
// this one on, and the first stands for all below it too. Pages go when they are empty, and are never merged.
type Ordered struct {
	*Table
	pages Blobs
	keys  Keys
	key   []byte
	page  []byte
}

// Owner names one ordered set.
type Owner struct {
	Hash   uint64
	Key    []byte
	Expiry int64 // of all its pages
}

// OwnerOf returns an entry as the owner of a set, which expires with it. It is valid until the table next changes.
func (t *Table) OwnerOf(id uint32) Owner { return Owner{t.GroupHash(id), t.Key(id), t.Expiry(id)} }

const (
	pageHeader = 9
	pageSize   = 1024
	valueSize  = 8
)

// NewOrdered returns empty sets. It sets the layout's Columns.
func NewOrdered(layout Layout) *Ordered {
	o := &Ordered{}
	layout.Columns = []string{"page"}
	o.Table = NewTable(layout, -1, &o.pages)
	return o
}

func (o *Ordered) pageKey(owner Owner, number int64) *Keys {
	o.key = binary.AppendUvarint(append(o.key[:0], owner.Key...), uint64(number))
	o.keys.Reset()
	o.keys.AppendUnder(owner.Hash, o.key)
	return &o.keys
}

// open returns the id of a page, which is an empty leaf if it was not there.
func (o *Ordered) open(owner Owner, number int64) uint32 {
	ids, added := o.Intern(o.pageKey(owner, number))
	if len(added) > 0 {
		o.pages.Set(ids[0], []byte{1, 0, 0, 0, 0, 0, 0, 0, 0})
		o.SetExpiry(ids[0], owner.Expiry)
	}
	return ids[0]
}

func itemAt(page []byte, at int) (item []byte, value int64, next int) {
	item, rest := CutBytes(page[at:])
	return item, int64(binary.LittleEndian.Uint64(rest)), len(page) - len(rest) + valueSize
}

func appendItem(dst, item []byte, value int64) []byte {
	dst = AppendBytes(dst, item)
	return binary.LittleEndian.AppendUint64(dst, uint64(value))
}

// splice replaces a page's bytes from up to to with an item, or with nothing if value is 0.
func (o *Ordered) splice(id uint32, from, to int, item []byte, value int64) {
	page := o.pages.Get(id)
	if o.page = append(o.page[:0], page[:from]...); value != 0 {
		o.page = appendItem(o.page, item, value)
	}
	o.page = append(o.page, page[to:]...)
	o.Touch(id)
	o.pages.Set(id, o.page)
}

// Add adds delta to the count of an item, and returns the sum. An item whose count is 0 is gone.
func (o *Ordered) Add(owner Owner, item []byte, delta int64) int64 {
	root := o.open(owner, 0)
	count := o.add(owner, root, root, item, delta)
	if page := o.pages.Get(root); len(page) == pageHeader {
		o.Delete(root)
	} else if middle := middleOf(page); middle > 0 {
		// The root keeps its number, so both its halves move down.
		first, second := o.split(owner, root, root, middle)
		_, all := o.split(owner, root, root, pageHeader)
		o.pages.Get(root)[0] = 0
		o.splice(root, pageHeader, pageHeader, first, second)
		o.splice(root, pageHeader, pageHeader, nil, all)
	}
	return count
}

func (o *Ordered) add(owner Owner, root, id uint32, item []byte, delta int64) int64 {
	page := o.pages.Get(id)
	// The last item that is not above the given one lies from at to end.
	at, end, value, equal := pageHeader, pageHeader, int64(0), false
	for end < len(page) && !equal {
		candidate, candidateValue, next := itemAt(page, end)
		order := bytes.Compare(candidate, item)
		if page[0] == 0 && end == pageHeader {
			order = -1
		}
		if order > 0 {
			break
		}
		at, end, value, equal = end, next, candidateValue, order == 0
	}
	if page[0] == 1 {
		if !equal {
			at, value = end, 0
		}
		o.splice(id, at, end, item, value+delta)
		return value + delta
	}
	child := o.open(owner, value)
	count := o.add(owner, root, child, item, delta)
	if page := o.pages.Get(child); len(page) == pageHeader {
		o.Delete(child)
		o.splice(id, at, end, nil, 0)
	} else if middle := middleOf(page); middle > 0 {
		first, number := o.split(owner, root, child, middle)
		o.splice(id, end, end, first, number)
	}
	return count
}

// middleOf returns where to split a page that is too large, or 0. Each half keeps two items, so the tree stays shallow.
func middleOf(page []byte) int {
	if len(page) <= pageSize {
		return 0
	}
	var starts []int
	for at := pageHeader; at < len(page); _, _, at = itemAt(page, at) {
		starts = append(starts, at)
	}
	if len(starts) < 4 {
		return 0
	}
	return starts[len(starts)/2]
}

// split moves a page's items from the given place on to a new page, and returns the first of them and that page's number.
func (o *Ordered) split(owner Owner, root, id uint32, from int) ([]byte, int64) {
	made := o.pages.Get(root)[1:pageHeader]
	number := int64(binary.LittleEndian.Uint64(made)) + 1
	binary.LittleEndian.PutUint64(made, uint64(number))
	o.Touch(root)
	page := o.pages.Get(id)
	moved := slices.Concat(page[:pageHeader], page[from:])
	o.pages.Truncate(id, from)
	o.pages.Set(o.open(owner, number), moved)
	first, _, _ := itemAt(moved, pageHeader)
	return first, number
}

// Scan visits an owner's items in order until visit returns false. An item is valid during the call, which must not Add.
func (o *Ordered) Scan(owner Owner, visit func(item []byte, count int64) bool) {
	o.scan(owner, 0, nil, visit)
}

// ScanFrom is Scan for the items that are not below from.
func (o *Ordered) ScanFrom(owner Owner, from []byte, visit func(item []byte, count int64) bool) {
	o.scan(owner, 0, from, visit)
}

func (o *Ordered) scan(owner Owner, number int64, from []byte, visit func([]byte, int64) bool) (more bool) {
	id := o.Find(o.pageKey(owner, number))[0]
	for at := pageHeader; id != Missing && at < len(o.pages.Get(id)); {
		page := o.pages.Get(id) // again each time: reading a child may have moved it
		item, value, next := itemAt(page, at)
		if at = next; from != nil && isBelow(page, item, next, from) {
			continue
		}
		if page[0] == 1 && !visit(item, value) || page[0] == 0 && !o.scan(owner, value, from, visit) {
			return false
		}
	}
	return true
}

// isBelow reports whether an item of a page, which ends at next, is below from, with all that lies under it.
func isBelow(page, item []byte, next int, from []byte) bool {
	if page[0] == 1 {
		return bytes.Compare(item, from) < 0
	}
	if next == len(page) {
		return false
	}
	following, _, _ := itemAt(page, next)
	return bytes.Compare(following, from) <= 0
}
