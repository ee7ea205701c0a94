package join

import (
	"cmp"
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// StreamSpec describes a join of two streams.
type StreamSpec struct {
	Spec
	Keys   []*types.Type
	Stored [2]StoredSide
	// Low and High bound the right row's time less the left row's, where both sides are ByTime.
	// They are math.MinInt64 and math.MaxInt64 for no bound.
	Low, High int64
	// Lag is how far the watermark of the output trails that of the inputs.
	Lag int64
	// Deletes says that an input may carry deletes. Both sides are then ByValue.
	Deletes bool
}

// streamJoin is a symmetric hash join: a row probes the other side's rows, and is then stored among its own.
// So the result of an epoch does not depend on how the two inputs are interleaved.
//
// A side that the watermark evicts emits an unmatched row when it evicts it. Any other emits it at once, and
// takes it back when a match comes.
type streamJoin struct {
	pairing
	spec  StreamSpec
	sides [2]*storedSide

	eligible, changed subset
	keys              state.Keys
	rows              [3][]int32 // scratch lists
	matches           []uint32   // by row of the batch at hand

	candidates, out pairs
	refs            []rowRef // by candidate
	weight          int      // the copies of all candidates
	flipped         []int32  // candidates that got their first match or lost their last, once for each copy
	spent           []page   // those with rows that have no copies
	swept           []uint32 // their keys
}

// NewStream returns an operator that joins two streams.
func NewStream(env operator.Env, spec StreamSpec) operator.Binary { return newStreamJoin(env, spec) }

func newStreamJoin(env operator.Env, spec StreamSpec) *streamJoin {
	o := &streamJoin{pairing: newPairing(env, spec.Spec), spec: spec}
	for side, stored := range spec.Stored {
		o.sides[side] = newStoredSide(env, stored, spec.Keys, spec.Sides[side].Types)
	}
	return o
}

func (o *streamJoin) Process(b *vec.Batch, keys *state.Keys) error { return o.process(Left, b, keys) }

func (o *streamJoin) ProcessRight(b *vec.Batch, keys *state.Keys) error {
	return o.process(Right, b, keys)
}

// shows reports whether the output has a side's stored rows on their own, while they are matched or while they are not.
func (o *streamJoin) shows(side int, matched bool) bool {
	if matched {
		return o.Sides[side].Matched
	}
	return o.Sides[side].Unmatched && !o.sides[side].Evicts
}

// settles reports whether a side's rows are of no more use once they have a match.
func (o *streamJoin) settles(side int) bool { return side == Left && !o.Pairs && !o.spec.Deletes }

// witnesses reports whether all that matters of a side's rows is which distinct ones exist.
func (o *streamJoin) witnesses(side int) bool { return side == Right && !o.Pairs }

func (o *streamJoin) process(side int, b *vec.Batch, keys *state.Keys) error {
	in, err := o.admit(side, b, keys)
	if err != nil || in.Len == 0 {
		return err
	}
	o.matches = zeroed(o.matches, in.Len)
	if !in.Deletes && !o.witnesses(side) {
		if err = o.probe(side, in); err == nil {
			_, err = o.store(side, in)
		}
		return err
	}
	changed, err := o.store(side, in)
	if err != nil || side == Left && !o.Pairs {
		return err
	}
	return o.probe(side, o.changed.of(in, changed))
}

// admit returns the rows that are not late and can match. Those that cannot are emitted now, if ever.
func (o *streamJoin) admit(side int, b *vec.Batch, keys *state.Keys) (keyedRows, error) {
	if err := o.expire(); err != nil {
		return keyedRows{}, err
	}
	own := o.sides[side]
	b, keys, err := own.DropLate(b, keys)
	if err != nil || own.Eligible == Absent {
		return keyedRows{b, keys}, err
	}
	eligible, hopeless := o.rows[0][:0], o.rows[1][:0]
	for row := range b.Len {
		if isTrue(b.Columns[own.Eligible], row) {
			eligible = append(eligible, int32(row))
		} else {
			hopeless = append(hopeless, int32(row))
		}
	}
	if o.rows[0], o.rows[1] = eligible, hopeless; o.Sides[side].Unmatched {
		err = o.emitAlone(side, b.Columns, hopeless, false, b.Deletes)
	}
	return o.eligible.of(keyedRows{b, keys}, eligible), err
}

func (o *streamJoin) expire() error {
	if err := o.sides[Left].expire(); err != nil {
		return err
	}
	return o.sides[Right].expire()
}

// store adds or removes rows, and emits those that appear on their own. It returns the rows that made a difference:
// a delete of a row that has expired makes none, nor does a further copy of a witness.
func (o *streamJoin) store(side int, in keyedRows) (changed []int32, err error) {
	own, times := o.sides[side], o.sides[side].times(in.Batch)
	keys := o.idsFor(side, in)
	changed, matched, unmatched := o.rows[0][:0], o.rows[1][:0], o.rows[2][:0]
	for row := range in.Len {
		matches, edge := o.matches[row], false
		if matches == 0 || !o.settles(side) {
			r, known := own.encode(in.Batch, times, row), true
			if r.setMatches(matches); in.Deletes {
				matches, edge, known = own.remove(keys[0], r)
			} else {
				matches, edge = own.add(keys[0], r)
			}
			if keys = keys[1:]; !known {
				continue
			}
		}
		if edge || !o.witnesses(side) {
			changed = append(changed, int32(row))
		}
		if matches > 0 && o.shows(side, true) {
			matched = append(matched, int32(row))
		} else if matches == 0 && o.shows(side, false) {
			unmatched = append(unmatched, int32(row))
		}
	}
	o.rows = [3][]int32{changed, matched, unmatched}
	if err := o.emitAlone(side, in.Columns, matched, true, in.Deletes); err != nil {
		return nil, err
	}
	return changed, o.emitAlone(side, in.Columns, unmatched, false, in.Deletes)
}

// idsFor returns the id of the key of each row that store has to add or remove.
func (o *streamJoin) idsFor(side int, in keyedRows) []uint32 {
	table, keys := o.sides[side].table(), in.keys
	if in.Deletes {
		return table.Find(keys)
	}
	if o.settles(side) {
		waiting := o.rows[0][:0]
		for row, matches := range o.matches {
			if matches == 0 {
				waiting = append(waiting, int32(row))
			}
		}
		o.keys.Gather(keys, waiting)
		o.rows[0], keys = waiting, &o.keys
	}
	ids, _ := table.Intern(keys)
	return ids
}

// reach returns the orders of the other side's rows that a row of the given time can match.
func (o *streamJoin) reach(side int, at int64) (low, high int64) {
	shifted := func(by, none, open int64) int64 {
		if by == none {
			return open
		} else if side == Right {
			by = -by
		}
		return operator.SaturatedSum(at, by)
	}
	if side == Left {
		return shifted(o.spec.Low, math.MinInt64, math.MinInt64), shifted(o.spec.High, math.MaxInt64, math.MaxInt64)
	}
	return shifted(o.spec.High, math.MaxInt64, math.MinInt64), shifted(o.spec.Low, math.MinInt64, math.MaxInt64)
}

// probe matches rows against those that the other side has stored.
func (o *streamJoin) probe(side int, in keyedRows) error {
	other, times, hasKeys := o.sides[1-side], o.sides[side].times(in.Batch), o.sides[side].HasKeys
	o.candidates.columns[side], o.candidates.columns[1-side] = in.Columns, other.decoded.Columns
	o.out.columns = o.candidates.columns
	low, high := int64(math.MinInt64), int64(math.MaxInt64)
	for row, key := range other.table().Find(in.keys) {
		if key == state.Missing || hasKeys != Absent && !isTrue(in.Columns[hasKeys], row) {
			continue
		}
		if times != nil {
			low, high = o.reach(side, times[row])
		}
		err := o.collect(side, int32(row), key, low, high, in.Deletes)
		if err == nil && len(o.spent) > 0 { // so that the next rows need not step over them
			err = o.flushAndSweep(side, in.Deletes)
		}
		if err != nil {
			return err
		}
	}
	if err := o.flushAndSweep(side, in.Deletes); err != nil {
		return err
	}
	slices.Sort(o.swept)
	for _, key := range slices.Compact(o.swept) {
		other.release(key)
	}
	o.swept = o.swept[:0]
	return nil
}

// collect adds the candidates of one row.
func (o *streamJoin) collect(side int, row int32, key uint32, low, high int64, deletes bool) (err error) {
	other, oneIsEnough := o.sides[1-side], o.settles(side)
	tried, look := 0, firstLook
	other.scan(key, low, high, func(at rowRef, r storedRow) bool {
		o.candidates.add(side, row, int32(other.decoded.Len))
		r.appendTo(other.decoded)
		o.refs, o.weight = append(o.refs, at), o.weight+max(1, int(r.copies()))
		if tried++; o.weight >= vec.ChunkRows || oneIsEnough && tried == look {
			err, look = o.flush(side, deletes), 2*tried
		}
		return err == nil && (!oneIsEnough || o.Residual != nil && o.matches[row] == 0)
	})
	return err
}

func (o *streamJoin) flushAndSweep(side int, deletes bool) error {
	if err := o.flush(side, deletes); err != nil {
		return err
	}
	slices.SortFunc(o.spent, func(a, b page) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.id, b.id)) })
	for _, p := range slices.Compact(o.spent) {
		o.sides[1-side].sweep(p)
		o.swept = append(o.swept, p.key)
	}
	o.spent = o.spent[:0]
	return nil
}

// flush tests the candidates, counts their matches and emits what follows, deletes first.
func (o *streamJoin) flush(side int, deletes bool) error {
	passed, err := o.passing(&o.candidates, deletes)
	if err != nil {
		return err
	}
	other := o.sides[1-side]
	tracked := o.Sides[1-side].Matched || o.Sides[1-side].Unmatched
	for _, place := range passed {
		row, copies := o.candidates.rows[side][place], other.row(o.refs[place]).copies()
		if !o.Pairs {
			o.matches[row]++
		}
		for i := uint32(0); o.Pairs && i < copies; i++ {
			o.matches[row]++
			o.out.add(side, row, place)
		}
		if tracked && o.count(1-side, o.refs[place], deletes) {
			for range copies {
				o.flipped = append(o.flipped, place)
			}
		}
	}
	if o.shows(1-side, deletes) {
		err = o.emitAlone(1-side, other.decoded.Columns, o.flipped, deletes, true)
	}
	if err == nil {
		err = o.emitPairs(&o.out, deletes)
	}
	if err == nil && o.shows(1-side, !deletes) {
		err = o.emitAlone(1-side, other.decoded.Columns, o.flipped, !deletes, false)
	}
	o.candidates.clear()
	other.decoded.Reset()
	o.refs, o.flipped, o.weight = o.refs[:0], o.flipped[:0], 0
	return err
}

// count records that a stored row has gained or lost a match, and reports whether that was its first or last.
// With no deletes the number does not matter, so a row's page is rewritten only for its first match.
func (o *streamJoin) count(side int, at rowRef, lost bool) bool {
	own := o.sides[side]
	switch before := own.row(at).matches(); {
	case lost && before > 0:
		own.editRow(at).setMatches(before - 1)
		return before == 1
	case lost || before > 0 && !o.spec.Deletes:
		return false
	default:
		if own.editRow(at).setMatches(before + 1); o.settles(side) {
			own.editRow(at).setCopies(0)
			o.spent = append(o.spent, at.page)
		}
		return before == 0
	}
}

func (o *streamJoin) Advance(watermark int64) (int64, error) {
	if err := o.expire(); err != nil {
		return 0, err
	}
	for side, own := range o.sides {
		if own.Watermark = watermark; own.Evicts && o.Clock.Now != 0 {
			if err := o.evict(side); err != nil {
				return 0, err
			}
		}
	}
	return watermark - o.spec.Lag, nil
}

// evict removes the rows that only late rows could still match, and emits those that were waiting for a match.
func (o *streamJoin) evict(side int) error {
	own := o.sides[side]
	if !o.Sides[side].Unmatched {
		return own.evict(own.Watermark, nil)
	}
	flush := func() error {
		defer own.decoded.Reset()
		return o.emitAlone(side, own.decoded.Columns, o.firstRows(own.decoded.Len), false, false)
	}
	err := own.evict(own.Watermark, func(_ uint32, r storedRow) error {
		if r.matches() > 0 {
			return nil
		}
		if r.appendTo(own.decoded); own.decoded.Len < vec.ChunkRows {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (o *streamJoin) Flush() error { return nil }

func (o *streamJoin) Tables() []*state.Table {
	return append(o.sides[Left].tables(), o.sides[Right].tables()...)
}

func (*streamJoin) IsPrompt() bool { return true }
