package join

import (
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// temporalJoin keeps each left row until the watermark reaches its time. Only then is the version known that held
// at that time: the last right row of its key that is no later.
type temporalJoin struct {
	*streamJoin
	waiting, versions *storedSide

	// Of the left rows that are due, in waiting.decoded.
	dueKeys  state.Keys
	dueTimes []int64
}

// NewTemporal returns an operator that joins each left row to the version of its key at its time. Both sides are
// ByTime, and the left one Evicts with no Hold.
func NewTemporal(env operator.Env, spec StreamSpec) operator.Binary {
	o := &temporalJoin{streamJoin: newStreamJoin(env, spec)}
	o.waiting, o.versions = o.sides[Left], o.sides[Right]
	o.versions.holdsVersions = true
	o.dueKeys.Reset()
	return o
}

func (o *temporalJoin) Process(b *vec.Batch, keys *state.Keys) error {
	return o.keep(Left, b, keys, func(key uint32, r storedRow) { o.waiting.add(key, r) })
}

// ProcessRight keeps even a late version, which may still hold for rows to come.
func (o *temporalJoin) ProcessRight(b *vec.Batch, keys *state.Keys) error {
	return o.keep(Right, b, keys, func(key uint32, r storedRow) {
		o.dropVersionAt(key, r.order())
		o.versions.insert(key, r)
		o.versions.table().SetExpiry(key, min(r.order(), o.versions.table().Expiry(key)))
	})
}

// dropVersionAt makes way for a version of the same time, of which the last to come holds.
func (o *temporalJoin) dropVersionAt(key uint32, at int64) {
	if at > o.versions.heads.At[key].last {
		return
	}
	o.versions.scan(key, at, at, func(old rowRef, _ storedRow) bool {
		o.versions.editRow(old).setCopies(0)
		o.versions.sweep(old.page)
		return false
	})
}

func (o *temporalJoin) keep(side int, b *vec.Batch, keys *state.Keys, add func(uint32, storedRow)) error {
	in, err := o.admit(side, b, keys)
	if err != nil {
		return err
	}
	own, times := o.sides[side], o.sides[side].times(in.Batch)
	ids, _ := own.table().Intern(in.keys)
	for row, key := range ids {
		add(key, own.encode(in.Batch, times, row))
	}
	return nil
}

func (o *temporalJoin) Advance(watermark int64) (int64, error) {
	o.waiting.Watermark = watermark
	if err := o.expire(); err != nil {
		return 0, err
	}
	err := o.waiting.evict(watermark, func(key uint32, r storedRow) error {
		o.dueKeys.AppendUnder(o.waiting.table().GroupHash(key), o.waiting.table().Key(key))
		o.dueTimes = append(o.dueTimes, r.order())
		if r.appendTo(o.waiting.decoded); len(o.dueTimes) < vec.ChunkRows {
			return nil
		}
		return o.joinDue()
	})
	if err == nil {
		err = o.joinDue()
	}
	if err == nil {
		err = o.dropOldVersions(watermark)
	}
	return watermark, err
}

func (o *temporalJoin) joinDue() error {
	o.candidates.columns = [2][]*vec.Vector{o.waiting.decoded.Columns, o.versions.decoded.Columns}
	o.out.columns = o.candidates.columns
	for row, key := range o.versions.table().Find(&o.dueKeys) {
		if key == state.Missing {
			continue
		}
		if version := o.versions.lastThrough(key, o.dueTimes[row]); version != nil {
			o.candidates.add(Left, int32(row), int32(o.versions.decoded.Len))
			version.appendTo(o.versions.decoded)
		}
	}
	passed, err := o.passing(&o.candidates, false)
	if err != nil {
		return err
	}
	padding := int32(o.versions.decoded.Len)
	for _, column := range o.versions.decoded.Columns {
		column.AppendNull()
	}
	for row := range int32(len(o.dueTimes)) {
		if len(passed) > 0 && o.candidates.rows[Left][passed[0]] == row {
			o.out.add(Left, row, passed[0])
			passed = passed[1:]
		} else if o.Sides[Left].Unmatched {
			o.out.add(Left, row, padding)
		}
	}
	err = o.emitPairs(&o.out, false)
	o.candidates.clear()
	o.waiting.decoded.Reset()
	o.versions.decoded.Reset()
	o.dueKeys.Reset()
	o.dueTimes = o.dueTimes[:0]
	return err
}

// dropOldVersions keeps of each key the version that holds at the watermark, and the later ones.
func (o *temporalJoin) dropOldVersions(watermark int64) error {
	return o.versions.table().VisitDue(watermark, func(keys []uint32) error {
		for _, key := range keys {
			o.versions.dropThrough(key, operator.SaturatedSum(o.versions.lastThrough(key, watermark).order(), -1))
			o.versions.table().SetExpiry(key, o.versions.firstFrom(key, watermark+1))
		}
		return nil
	})
}
