package state

import (
	"container/heap"
	"math"
	"slices"
)

// Never is the expiry of an entry that has none.
const Never = math.MaxInt64

// bucketShift makes a bucket about an eighth of a second of microseconds.
const bucketShift = 17

// expiries finds the entries that are due without scanning the others. Ids are filed in buckets of time, and are
// not taken out when their expiry changes: a bucket's ids are checked when it comes up.
type expiries struct {
	flipped []int64 // by id, the expiry XOR Never, so that 0 is none; only as long as it has to be
	buckets map[int64]*bucket
	order   bucketHeap
	recent  *bucket // spares most look-ups in buckets
	filed   int     // ids in all buckets
}

type bucket struct {
	number int64
	ids    []uint32
	first  int64 // none of them is due earlier, which spares a scan for each small step of time
}

type bucketHeap []*bucket

func (h bucketHeap) Len() int           { return len(h) }
func (h bucketHeap) Less(i, j int) bool { return h[i].number < h[j].number }
func (h bucketHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *bucketHeap) Push(b any)        { *h = append(*h, b.(*bucket)) }

func (h *bucketHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}

func (e *expiries) size() int { return 8*len(e.flipped) + 6*e.filed + 80*len(e.order) }

func (e *expiries) of(id uint32) int64 {
	if int(id) >= len(e.flipped) {
		return Never
	}
	return e.flipped[id] ^ Never
}

func (e *expiries) clear(id uint32) {
	if int(id) < len(e.flipped) {
		e.flipped[id] = 0
	}
}

func (e *expiries) file(id uint32, at int64) {
	number := at >> bucketShift
	if e.recent == nil || e.recent.number != number {
		if e.recent = e.buckets[number]; e.recent == nil {
			e.recent = &bucket{number: number, first: Never}
			if e.buckets == nil {
				e.buckets = map[int64]*bucket{}
			}
			e.buckets[number] = e.recent
			heap.Push(&e.order, e.recent)
		}
	}
	e.recent.ids, e.recent.first = append(e.recent.ids, id), min(e.recent.first, at)
	e.filed++
}

// refile drops the stale ids of all buckets.
func (e *expiries) refile() {
	*e = expiries{flipped: e.flipped}
	for id, flipped := range e.flipped {
		if flipped != 0 {
			e.file(uint32(id), flipped^Never)
		}
	}
}

// takeDue hands due the ids that expire at or before through, and clears their expiries.
func (e *expiries) takeDue(through int64, due func(id uint32)) {
	for len(e.order) > 0 && e.order[0].number <= through>>bucketShift {
		b := e.order[0]
		if b.first > through && b.number == through>>bucketShift {
			break
		}
		e.filed, b.first = e.filed-len(b.ids), Never
		b.ids = slices.DeleteFunc(b.ids, func(id uint32) bool {
			at := e.of(id)
			if at <= through && at != Never {
				due(id)
				e.clear(id)
			}
			if at <= through || at>>bucketShift != b.number {
				return true
			}
			b.first = min(b.first, at)
			return false
		})
		if e.filed += len(b.ids); len(b.ids) > 0 {
			break // only the bucket that holds through can keep ids
		}
		heap.Pop(&e.order)
		delete(e.buckets, b.number)
		e.recent = nil
	}
}

// Expiry returns when an entry is due, or Never.
func (t *Table) Expiry(id uint32) int64 { return t.expiries.of(id) }

// SetExpiry says when a touched entry is due, in microseconds, or that it is Never.
func (t *Table) SetExpiry(id uint32, at int64) {
	e := &t.expiries
	old := e.of(id)
	if at == old {
		return
	}
	e.flipped = grown(e.flipped, len(t.entries))
	e.flipped[id] = at ^ Never
	if at != Never {
		t.lastExpiry = max(t.lastExpiry, at)
	}
	if at == Never {
		return
	}
	if old != Never && at>>bucketShift == old>>bucketShift {
		if at < old {
			b := e.buckets[at>>bucketShift]
			b.first = min(b.first, at)
		}
		return
	}
	if e.file(id, at); e.filed > 2*len(e.flipped) {
		e.refile()
	}
}

// FirstExpiry returns a time at which VisitDue finds the first entry that is due, or a little after; or Never.
func (t *Table) FirstExpiry() int64 {
	first := int64(Never)
	if len(t.expiries.order) > 0 {
		first = t.expiries.order[0].number << bucketShift
	}
	for _, r := range t.runs {
		for _, list := range r.timers {
			first = min(first, list.next)
		}
	}
	return first | (1<<bucketShift - 1)
}

// LastExpiry returns a time by which every entry that has an expiry is due.
func (t *Table) LastExpiry() int64 { return t.lastExpiry }

// ExpectExpiry makes LastExpiry at least at, for an entry whose expiry will be moved up to there step by step.
func (t *Table) ExpectExpiry(at int64) { t.lastExpiry = max(t.lastExpiry, at) }

// Evict deletes the entries that expire at or before through, after showing them to visitor unless that is nil.
func (t *Table) Evict(through int64, visitor Visitor) error {
	return t.VisitDue(through, func(ids []uint32) error {
		if visitor != nil {
			if err := visitor(ids); err != nil {
				return err
			}
		}
		var hashes [probeBatch]uint64
		for batch := range slices.Chunk(ids, probeBatch) {
			for i, id := range batch {
				hashes[i] = t.Hash(id)
			}
			t.prefetch(hashes[:len(batch)])
			for i, id := range batch {
				t.deleteHashed(id, hashes[i])
			}
		}
		return nil
	})
}
