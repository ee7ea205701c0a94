package join

import (
	"bytes"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// RowOrder is how a side of a join sorts the rows of a key.
type RowOrder string

// The orders.
const (
	ByTime    RowOrder = "time"    // so that a probe reads only the rows within the bound
	ByArrival RowOrder = "arrival" // the epoch's time
	ByValue   RowOrder = "value"   // a hash, so that equal rows are kept as one and a delete finds its row
)

// Absent is the place of a column that an input does not have.
const Absent = -1

// StoredSide describes a side of a join that is a stream.
type StoredSide struct {
	// These are places in its batches, or Absent. A row that is not Eligible has no match and is not stored.
	// One that is, but for which HasKeys is false, has no match and waits to be evicted.
	Eligible, HasKeys int
	EventTime         int // by which a row is late
	Time              int // of ByTime
	Order             RowOrder
	// Evicts says that a row goes when the watermark reaches its time plus Hold.
	Evicts bool
	Hold   int64
	// TTL, if not 0, bounds a side that the watermark does not evict. A row in ByArrival goes this many microseconds
	// after it came. In the other orders all rows of a key go that long after the last came.
	TTL    int64
	Layout state.Layout
}

// storedSide is the input and the state of a StoredSide.
type storedSide struct {
	operator.Timed
	StoredSide
	*rowStore
	width       int // the number of stored columns
	encoded     storedRow
	decoded     *vec.Batch // stored rows, on their way out
	checked     int64      // the epoch's time at the last expire
	rescheduled bool
	// holdsVersions says that a temporal join sets the expiries, by when a version is superseded.
	holdsVersions bool
}

func newStoredSide(env operator.Env, spec StoredSide, keys, columns []*types.Type) *storedSide {
	return &storedSide{
		Timed: operator.NewTimed(env, spec.EventTime), StoredSide: spec, rowStore: newRowStore(spec.Layout, state.KeyWidth(keys)),
		width: len(columns), decoded: vec.NewBatch(columns),
	}
}

// table is the table of keys.
func (s *storedSide) table() *state.Table { return s.keys }

// keyedRows is a batch and its keys.
type keyedRows struct {
	*vec.Batch
	keys *state.Keys
}

// subset is space for some of the rows of a batch.
type subset struct {
	pool vec.Pool
	keys state.Keys
}

func (s *subset) of(in keyedRows, rows []int32) keyedRows {
	if len(rows) == in.Len {
		return in
	}
	s.pool.Reset()
	s.keys.Gather(in.keys, rows)
	return keyedRows{&vec.Batch{Columns: operator.Gather(&s.pool, in.Columns, rows), Len: len(rows), Deletes: in.Deletes}, &s.keys}
}

// times returns the times of a batch's rows, or nil if the side is not ByTime.
func (s *storedSide) times(b *vec.Batch) []int64 {
	if s.Order != ByTime {
		return nil
	}
	return vec.Values[int64](operator.EventTimes(b.Columns[s.Time]))
}

// encode returns the stored form of a row, which is valid until the next call.
func (s *storedSide) encode(b *vec.Batch, times []int64, row int) storedRow {
	s.encoded = encodeRow(s.encoded, b.Columns[:s.width], row)
	switch s.Order {
	case ByTime:
		s.encoded.setOrder(times[row])
	case ByArrival:
		s.encoded.setOrder(s.Clock.Now)
	default:
		s.encoded.setOrder(int64(xxh3.Hash(s.encoded.values())))
	}
	return s.encoded
}

// equal finds the stored row that has the values of r.
func (s *storedSide) equal(key uint32, r storedRow) (at rowRef, found bool) {
	s.scan(key, r.order(), r.order(), func(place rowRef, stored storedRow) bool {
		at, found = place, bytes.Equal(stored.values(), r.values())
		return !found
	})
	return at, found
}

// add stores a row. It returns the matches that the row has on record, and whether it is the first of its values.
func (s *storedSide) add(key uint32, r storedRow) (matches uint32, first bool) {
	s.table().Touch(key)
	if span, ok := s.span(); ok {
		due := operator.SaturatedSum(r.order(), span)
		s.table().SetExpiry(key, min(due, s.table().Expiry(key)))
		s.table().ExpectExpiry(due)
	} else if s.TTL > 0 {
		s.table().SetExpiry(key, operator.SaturatedSum(s.Clock.Now, s.TTL))
	}
	if s.Order == ByValue {
		if at, found := s.equal(key, r); found {
			stored := s.editRow(at)
			stored.setCopies(stored.copies() + 1)
			return stored.matches(), false
		}
	}
	s.insert(key, r)
	return r.matches(), true
}

// remove takes a copy of a row out, if there is one. It returns the row's matches, and whether that was its last copy.
func (s *storedSide) remove(key uint32, r storedRow) (matches uint32, last, found bool) {
	if key == state.Missing {
		return 0, false, false
	}
	at, found := s.equal(key, r)
	if !found {
		return 0, false, false
	}
	stored := s.editRow(at)
	matches, last = stored.matches(), stored.copies() == 1
	if stored.setCopies(stored.copies() - 1); last {
		s.sweep(at.page)
		s.release(key)
	}
	return matches, last, true
}

// span returns how long after its order a row is due, if rows are due one by one.
func (s *storedSide) span() (int64, bool) {
	if s.Evicts {
		return s.Hold, true
	}
	return s.TTL, s.TTL > 0 && s.Order == ByArrival
}

// dueAt returns when a key has rows to evict.
func (s *storedSide) dueAt(key uint32) int64 {
	span, ok := s.span()
	switch {
	case ok:
		return operator.SaturatedSum(s.firstFrom(key, math.MinInt64), span)
	case s.TTL == 0:
		return state.Never
	default:
		return min(s.table().Expiry(key), operator.SaturatedSum(s.Clock.Now, s.TTL))
	}
}

// expire drops the rows whose TTL is up. It comes before the epoch's rows, so that none meets such a row.
func (s *storedSide) expire() error {
	if s.holdsVersions {
		return nil
	}
	now := s.Clock.Now
	if _, byRow := s.span(); !s.rescheduled && (now != 0 || byRow || s.TTL == 0) { // after a restore there is no clock yet
		s.rescheduled = true
		if err := s.table().VisitAll(s.reschedule); err != nil {
			return err
		}
	}
	if now == s.checked {
		return nil
	}
	if s.checked = now; s.Evicts || s.TTL == 0 {
		return nil
	}
	return s.evict(now, nil)
}

// reschedule brings restored keys into line with the bound and the TTL, either of which may have been edited.
func (s *storedSide) reschedule(keys []uint32) error {
	for _, key := range keys {
		if due := s.dueAt(key); due != s.table().Expiry(key) {
			s.table().Touch(key)
			s.table().SetExpiry(key, due)
		}
		if s.Evicts {
			s.table().ExpectExpiry(operator.SaturatedSum(s.heads.At[key].last, s.Hold))
		}
	}
	return nil
}

// evict removes the rows that are due at a time, after showing them to visit unless that is nil.
func (s *storedSide) evict(now int64, visit func(key uint32, r storedRow) error) error {
	through := int64(math.MaxInt64)
	if span, ok := s.span(); ok {
		through = operator.SaturatedSum(now, -span)
	}
	return s.table().VisitDue(now, func(keys []uint32) (err error) {
		for _, key := range keys {
			if visit != nil {
				s.scan(key, math.MinInt64, through, func(_ rowRef, r storedRow) bool {
					err = visit(key, r)
					return err == nil
				})
			}
			if err != nil {
				return err
			}
			if s.dropThrough(key, through); !s.release(key) {
				s.table().SetExpiry(key, s.dueAt(key))
			}
		}
		return nil
	})
}

func (s *storedSide) tables() []*state.Table { return []*state.Table{s.table(), s.pages} }
