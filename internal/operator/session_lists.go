package operator

import (
	"encoding/binary"
	"sort"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/expr/agg"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// session is a stretch of time, and the id of its accumulators.
type session struct {
	start, end int64
	slot       uint32
}

const sessionSize = int(unsafe.Sizeof(session{}))

// firstReaching returns the place of the first session that ends at or after the given time.
func firstReaching(list []session, at int64) int {
	return sort.Search(len(list), func(i int) bool { return list[i].end >= at })
}

// sessionLists is a state.Column that holds each key's sessions, in order of time and with gaps between them.
type sessionLists struct {
	state.Blobs
	accumulators []agg.Accumulator
	used, room   uint32
	free         []uint32
}

func (l *sessionLists) of(id uint32) []session {
	blob := l.Get(id)
	if len(blob) == 0 {
		return nil
	}
	return unsafe.Slice((*session)(unsafe.Pointer(&blob[0])), len(blob)/sessionSize)
}

// insert puts a new, empty session at the given place of a key's list, and returns its slot.
func (l *sessionLists) insert(id uint32, place int, start, end int64) uint32 {
	slot := l.used
	if last := len(l.free) - 1; last >= 0 {
		slot, l.free = l.free[last], l.free[:last]
	} else if l.used++; slot == l.room {
		l.room = max(16, l.room+l.room/2)
		for _, accumulator := range l.accumulators {
			accumulator.Grow(int(l.room))
		}
	}
	var blank [sessionSize]byte
	l.Append(id, blank[:])
	list := l.of(id)
	copy(list[place+1:], list[place:])
	list[place] = session{start, end, slot}
	return slot
}

// cut removes the sessions at the places from up to to.
func (l *sessionLists) cut(id uint32, from, to int) {
	list := l.of(id)
	for _, s := range list[from:to] {
		for _, accumulator := range l.accumulators {
			accumulator.Clear(s.slot)
		}
		l.free = append(l.free, s.slot)
	}
	l.Truncate(id, (from+copy(list[from:], list[to:]))*sessionSize)
}

// cover makes one session of the given stretch and all those that it meets.
func (l *sessionLists) cover(id uint32, start, end int64) error {
	list := l.of(id)
	first := firstReaching(list, start)
	if first == len(list) || list[first].start > end {
		l.insert(id, first, start, end)
		return nil
	}
	next := first + 1
	for ; next < len(list) && list[next].start <= end; next++ {
		for _, accumulator := range l.accumulators {
			if err := accumulator.Merge(list[first].slot, list[next].slot); err != nil {
				return err
			}
		}
	}
	list[first].start, list[first].end = min(start, list[first].start), max(end, list[next-1].end)
	if next > first+1 {
		l.cut(id, first+1, next)
	}
	return nil
}

// dropThrough removes a key's sessions that end at or before through, and returns the rest.
func (l *sessionLists) dropThrough(id uint32, through int64) []session {
	l.cut(id, 0, firstReaching(l.of(id), through+1))
	return l.of(id)
}

func (l *sessionLists) Clear(id uint32) {
	l.cut(id, 0, len(l.of(id)))
	l.Blobs.Clear(id)
}

func (l *sessionLists) Encode(dst []byte, id uint32) []byte {
	for _, s := range l.of(id) {
		dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(s.start)), uint64(s.end))
		for _, accumulator := range l.accumulators {
			dst = state.AppendColumn(dst, accumulator, s.slot)
		}
	}
	return dst
}

func (l *sessionLists) Decode(src []byte, id uint32) {
	for place := 0; len(src) > 0; place++ {
		slot := l.insert(id, place, int64(binary.LittleEndian.Uint64(src)), int64(binary.LittleEndian.Uint64(src[8:])))
		src = src[16:]
		for _, accumulator := range l.accumulators {
			var value []byte
			value, src = state.CutBytes(src)
			accumulator.Decode(value, slot)
		}
	}
}

func (l *sessionLists) Release() {
	l.Blobs.Release()
	l.used, l.room, l.free = 0, 0, nil
	for _, accumulator := range l.accumulators {
		accumulator.Release()
	}
}

func (l *sessionLists) Size() int {
	size := l.Blobs.Size() + 4*cap(l.free)
	for _, accumulator := range l.accumulators {
		size += accumulator.Size()
	}
	return size
}
