package aggregate

import (
	"encoding/binary"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// session is a stretch of time, and a node of its key's tree. Its slot is also the id of its accumulators.
type session struct {
	start, end     int64
	earlier, later uint32
}

// noSession is the slot of an empty tree.
const noSession = 0

// sessionLists is a state.Column that holds each key's sessions, which have gaps between them. They are a treap
// by time, so that one is found, added or removed in logarithmic time in any order of arrival. They are stored as a list.
type sessionLists struct {
	state.Cells[uint32] // the roots
	at                  []session
	accumulators        []agg.Accumulator
	used                uint32
	free                []uint32
}

// priority is a slot's place in the heap order: a mix of its bits, and so independent of its time.
func priority(slot uint32) uint32 {
	slot = (slot ^ slot>>16) * 0x85ebca6b
	slot = (slot ^ slot>>13) * 0xc2b2ae35
	return slot ^ slot>>16
}

// reaching returns a key's first session that ends at or after the given time.
func (l *sessionLists) reaching(id uint32, at int64) (found uint32) {
	for slot := l.At[id]; slot != noSession; {
		if s := &l.at[slot]; s.end >= at {
			found, slot = slot, s.earlier
		} else {
			slot = s.later
		}
	}
	return found
}

// first returns a key's earliest session.
func (l *sessionLists) first(id uint32) uint32 { return l.reaching(id, -state.Never-1) }

// each visits, in order, the sessions of a tree that end at or before through.
func (l *sessionLists) each(slot uint32, through int64, visit func(slot uint32)) {
	for ; slot != noSession; slot = l.at[slot].later {
		if l.each(l.at[slot].earlier, through, visit); l.at[slot].end > through {
			return
		}
		visit(slot)
	}
}

// toward returns the link from a session to the side on which the given start lies.
func (l *sessionLists) toward(slot uint32, start int64) *uint32 {
	if start < l.at[slot].start {
		return &l.at[slot].earlier
	}
	return &l.at[slot].later
}

func (l *sessionLists) newSlot() uint32 {
	if last := len(l.free) - 1; last >= 0 {
		slot := l.free[last]
		l.free = l.free[:last]
		return slot
	}
	if l.used++; int(l.used) >= len(l.at) {
		l.at = append(l.at, make([]session, max(16, len(l.at)/2))...)
		for _, accumulator := range l.accumulators {
			accumulator.Grow(len(l.at))
		}
	}
	return l.used
}

// insert gives a key a new, empty session that meets no other, and returns its slot.
func (l *sessionLists) insert(id uint32, start, end int64) uint32 {
	slot, link := l.newSlot(), &l.At[id]
	for *link != noSession && priority(*link) > priority(slot) {
		link = l.toward(*link, start)
	}
	rest, added := *link, &l.at[slot]
	*link, *added = slot, session{start: start, end: end}
	earlier, later := &added.earlier, &added.later
	for rest != noSession { // it is split between the two sides
		next := l.toward(rest, start)
		if l.at[rest].start < start {
			*earlier, earlier = rest, next
		} else {
			*later, later = rest, next
		}
		rest = *next
	}
	*earlier, *later = noSession, noSession
	return slot
}

func (l *sessionLists) remove(id, slot uint32) {
	link := &l.At[id]
	for *link != slot {
		link = l.toward(*link, l.at[slot].start)
	}
	earlier, later := l.at[slot].earlier, l.at[slot].later
	for earlier != noSession && later != noSession { // the two sides are zipped together
		if priority(earlier) > priority(later) {
			*link, link = earlier, &l.at[earlier].later
			earlier = *link
		} else {
			*link, link = later, &l.at[later].earlier
			later = *link
		}
	}
	*link = max(earlier, later)
	for _, accumulator := range l.accumulators {
		accumulator.Clear(slot)
	}
	l.free = append(l.free, slot)
}

// cover makes a session hold the given stretch. It reports false, and does nothing, if that bridges two sessions.
func (l *sessionLists) cover(id uint32, start, end int64) bool {
	slot := l.reaching(id, start)
	if slot == noSession || l.at[slot].start > end {
		l.insert(id, start, end)
		return true
	}
	if l.nextWithin(id, slot, end) != noSession {
		return false
	}
	s := &l.at[slot]
	s.start, s.end = min(start, s.start), max(end, s.end)
	return true
}

// nextWithin returns the session after the given one, if it starts at or before end.
func (l *sessionLists) nextWithin(id, slot uint32, end int64) uint32 {
	if own := l.at[slot].end; own < end {
		if next := l.reaching(id, own+1); next != noSession && l.at[next].start <= end {
			return next
		}
	}
	return noSession
}

// bridge makes one session of a stretch and those that it meets, of which there is at least one.
func (l *sessionLists) bridge(id uint32, start, end int64) error {
	slot := l.reaching(id, start)
	for next := l.nextWithin(id, slot, end); next != noSession; next = l.nextWithin(id, slot, end) {
		for _, accumulator := range l.accumulators {
			if err := accumulator.Merge(slot, next); err != nil {
				return err
			}
		}
		end = max(end, l.at[next].end)
		l.remove(id, next)
	}
	s := &l.at[slot]
	s.start, s.end = min(start, s.start), max(end, s.end)
	return nil
}

// dropThrough removes a key's sessions that end at or before through, and returns the first of the rest.
func (l *sessionLists) dropThrough(id uint32, through int64) uint32 {
	slot := l.first(id)
	for ; slot != noSession && l.at[slot].end <= through; slot = l.first(id) {
		l.remove(id, slot)
	}
	return slot
}

func (l *sessionLists) Clear(id uint32) { l.dropThrough(id, state.Never) }

func (l *sessionLists) Encode(dst []byte, id uint32) []byte {
	l.each(l.At[id], state.Never, func(slot uint32) {
		dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(l.at[slot].start)), uint64(l.at[slot].end))
		for _, accumulator := range l.accumulators {
			dst = state.AppendColumn(dst, accumulator, slot)
		}
	})
	return dst
}

func (l *sessionLists) Decode(src []byte, id uint32) {
	for len(src) > 0 {
		slot := l.insert(id, int64(binary.LittleEndian.Uint64(src)), int64(binary.LittleEndian.Uint64(src[8:])))
		src = src[16:]
		for _, accumulator := range l.accumulators {
			var value []byte
			value, src = state.CutBytes(src)
			accumulator.Decode(value, slot)
		}
	}
}

func (l *sessionLists) Release() {
	l.Cells.Release()
	l.at, l.used, l.free = nil, 0, nil
	for _, accumulator := range l.accumulators {
		accumulator.Release()
	}
}

func (l *sessionLists) Size() int {
	size := l.Cells.Size() + cap(l.at)*int(unsafe.Sizeof(session{})) + 4*cap(l.free)
	for _, accumulator := range l.accumulators {
		size += accumulator.Size()
	}
	return size
}
