package window

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func (o *over) LastDue() int64 {
	if !o.hasRange() {
		return o.partitions.LastExpiry()
	}
	return o.lastDue
}

// retain keeps those of a partition's rows that wait, or that the frame of a row after the watermark could hold.
// It says when the partition is due next, and deletes one that has nothing left to remember.
func (o *over) retain(p partition) {
	times, keep, due := vec.Values[int64](p.rows.Columns[o.TimeColumn]), p.to, int64(state.Never)
	remembers := false
	for _, call := range o.Calls {
		switch start := call.Start; {
		case call.Function == "lag":
			keep = min(keep, int(max(int64(p.to)-call.Number, 0)))
		case call.Aggregate == nil:
			remembers = true
		case start.Unbounded:
			keep, remembers = min(keep, p.accumulated(&call, p.to)), true
		case start.Column >= 0:
			first, _ := slices.BinarySearch(times[:p.to], operator.SaturatedSum(o.Watermark+1, -call.Reach))
			if keep = min(keep, first); first < p.to {
				// A visit costs as much as all the rows, so a quiet partition lets an eighth of them go at a time.
				due = min(due, operator.SaturatedSum(times[first+(p.to-first)/8], call.Reach))
			}
		case !start.Peers:
			keep = min(keep, int(max(int64(p.to)+start.Rows, 0)))
		}
	}
	if keep == len(times) && !remembers {
		o.partitions.Delete(p.group)
		return
	}
	if p.to < len(times) {
		due = min(due, times[p.to])
	}
	o.partitions.Touch(p.group)
	o.partitions.SetExpiry(p.group, due)
	o.progress.At[p.group].reachable, o.encoded = int64(p.to-keep), o.encoded[:0]
	for row := keep; row < p.rows.Len; row++ {
		o.encoded = append(p.rows.Encode(o.encoded, row), 0)
	}
	o.held.Set(p.group, o.encoded)
}

// accumulated returns the end of the rows that a frame from the partition's start has taken in, once those before
// the given one are emitted.
func (p partition) accumulated(call *OverCall, emitted int) (end int) {
	if call.End.Rows == 0 {
		return emitted
	}
	for row := range emitted { // a bound of months does not always rise with the time
		end = max(end, p.edge(call.End, row, row, row+1, true))
	}
	return min(end, emitted)
}

// review follows a restore. It finds the last row that waits, and makes the partitions due that were stored with no expiry.
func (o *over) review(ids []uint32) error {
	for _, id := range ids {
		p := o.load(id)
		if p.first < p.to {
			o.lastDue = max(o.lastDue, vec.Values[int64](p.rows.Columns[o.TimeColumn])[p.to-1])
		} else if o.partitions.Expiry(id) == state.Never && p.to > 0 {
			o.retain(p)
		}
	}
	return nil
}

// hasRange reports whether rows are kept for a length of time.
func (o *over) hasRange() bool {
	return slices.ContainsFunc(o.Calls, func(call OverCall) bool {
		return call.Aggregate != nil && !call.Start.Unbounded && call.Start.Column >= 0
	})
}
