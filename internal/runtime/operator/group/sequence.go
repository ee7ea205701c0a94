package group

import (
	"encoding/binary"
	"slices"
)

// A hash table cannot list the entries of one key, so a collection is a sequence: numbered slots, and a header with
// their range. A slot that is removed or expires leaves a hole, which costs no space, and which walks tidy up.
// The header expires with the last of its slots.
type header struct {
	first, next uint64
	count       uint64 // at least the number of slots: those that expired may still be counted
}

func (v variable) header() (h header, id uint32, found bool) {
	if id, found = v.find(v.values, partHeader, nil); found {
		stored := v.values.blobs.Get(id)
		for _, field := range []*uint64{&h.first, &h.next, &h.count} {
			var size int
			*field, size = binary.Uvarint(stored)
			stored = stored[size:]
		}
	}
	return h, id, found
}

func (v variable) setHeader(id uint32, h header, expiry int64) {
	if h.count == 0 || h.first == h.next {
		v.values.Delete(id)
		return
	}
	v.value = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(v.value[:0], h.first), h.next), h.count)
	v.values.set(id, v.value, expiry)
}

func (v variable) findSlot(slot uint64) (id uint32, found bool) {
	var number [binary.MaxVarintLen64]byte
	return v.find(v.values, partSlot, binary.AppendUvarint(number[:0], slot))
}

func (v variable) setSlot(slot uint64, item []byte, expiry int64) {
	var number [binary.MaxVarintLen64]byte
	id, _ := v.intern(v.values, partSlot, binary.AppendUvarint(number[:0], slot))
	v.values.set(id, item, expiry)
}

// push adds an item, and returns the number of its slot.
func (v variable) push(item []byte) uint64 {
	h, id, found := v.header()
	expiry := v.expiry()
	v.setSlot(h.next, item, expiry)
	if found {
		expiry = max(expiry, v.values.Expiry(id))
	} else {
		id, _ = v.intern(v.values, partHeader, nil)
	}
	v.setHeader(id, header{h.first, h.next + 1, h.count + 1}, expiry)
	return h.next
}

// renew gives a slot the expiry of one that is written now.
func (v variable) renew(slot uint64) {
	id, _ := v.findSlot(slot)
	if expiry := v.expiry(); expiry != v.values.Expiry(id) {
		v.values.Touch(id)
		v.values.SetExpiry(id, expiry)
		h, id, _ := v.header()
		v.setHeader(id, h, max(expiry, v.values.Expiry(id)))
	}
}

func (v variable) drop(slot uint64) {
	id, _ := v.findSlot(slot)
	v.values.Delete(id)
	h, id, _ := v.header()
	h.count--
	v.setHeader(id, h, v.values.Expiry(id))
}

// walk yields the items that were there at its start and still are. The sequence may change meanwhile.
func (v variable) walk(yield func(item []byte) bool) {
	h, _, _ := v.header()
	holes := uint64(0)
	v.walking++
	for slot := h.first; slot < h.next; slot++ {
		if id, found := v.findSlot(slot); !found {
			holes++
		} else if !yield(v.values.blobs.Get(id)) {
			break
		}
	}
	if v.walking--; holes > 0 && v.walking == 0 {
		v.tidy(holes > (h.next-h.first)/2)
	}
}

// tidy moves the start of the range past its leading holes or, with renumber, closes all holes.
func (v variable) tidy(renumber bool) {
	h, headerID, found := v.header()
	if !found {
		return
	}
	for ; h.first < h.next; h.first++ {
		if _, found := v.findSlot(h.first); found {
			break
		}
	}
	if renumber {
		h.count = 0
		for slot := h.first; slot < h.next; slot++ {
			if id, found := v.findSlot(slot); found {
				v.move(id, slot, h.first+h.count)
				h.count++
			}
		}
		h.next = h.first + h.count
	}
	v.setHeader(headerID, h, v.values.Expiry(headerID))
}

func (v variable) move(id uint32, from, to uint64) {
	if from == to {
		return
	}
	item, expiry := slices.Clone(v.values.blobs.Get(id)), v.values.Expiry(id)
	v.values.Delete(id)
	v.setSlot(to, item, expiry)
	if v.kind != kindList {
		entry, _ := v.find(v.entries(), partEntry, item)
		v.entries().Touch(entry)
		binary.LittleEndian.PutUint64(v.entries().blobs.Get(entry), to)
	}
}

func (v variable) clear() {
	h, headerID, found := v.header()
	if !found {
		return
	}
	for slot := h.first; slot < h.next; slot++ {
		id, found := v.findSlot(slot)
		if !found {
			continue
		}
		if v.kind != kindList {
			entry, _ := v.find(v.entries(), partEntry, v.values.blobs.Get(id))
			v.entries().Delete(entry)
		}
		v.values.Delete(id)
	}
	v.values.Delete(headerID)
}
