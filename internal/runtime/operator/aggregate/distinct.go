package aggregate

import (
	"math/bits"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// family is DISTINCT calls with the same arguments, which share one table of them. That has a column for each call,
// which says whether the call has seen the argument. The calls' own tables are used only during a migration.
type family struct {
	table *state.Table
	calls []int // at least two
	marks state.Cells[uint8]
}

// largestFamily is the bits of a mark.
const largestFamily = 8

// markColumn is one bit of a family's marks. Its stored form is empty unless the bit is set.
type markColumn struct {
	*state.Cells[uint8]
	bit uint8
}

func (c markColumn) Decode(src []byte, id uint32) {
	if len(src) > 0 {
		c.At[id] |= c.bit
	}
}

func (c markColumn) Encode(dst []byte, id uint32) []byte {
	if c.At[id]&c.bit == 0 {
		return dst
	}
	return append(dst, 1)
}

func (c markColumn) Size() int { return c.Cells.Size() * int(c.bit&1) }

// newFamilies groups only calls whose arguments may be computed for the rows that their filters leave out.
func newFamilies(calls []*agg.Call, groups state.Layout) []*family {
	var all []*family
	for i, call := range calls {
		if !call.Distinct || slices.ContainsFunc(call.Args, func(arg *expr.Expr) bool { return !arg.CannotFail() || arg.IsVolatile() }) {
			continue
		}
		at := slices.IndexFunc(all, func(f *family) bool {
			return len(f.calls) < largestFamily && slices.EqualFunc(calls[f.calls[0]].Args, call.Args, (*expr.Expr).Equal)
		})
		if at < 0 {
			at, all = len(all), append(all, &family{})
		}
		all[at].calls = append(all[at].calls, i)
	}
	all = slices.DeleteFunc(all, func(f *family) bool { return len(f.calls) == 1 })
	for _, f := range all {
		layout := state.Layout{Name: "arguments of " + groups.Columns[f.calls[0]], Clock: groups.Clock}
		var columns []state.Column
		for member, i := range f.calls {
			layout.Columns, columns = append(layout.Columns, groups.Columns[i]), append(columns, markColumn{&f.marks, 1 << member})
		}
		f.table = state.NewTable(layout, -1, columns...)
	}
	return all
}

// updateFamily gives each call the rows whose arguments are new to it, with one look-up for all of them.
func (o *aggregate) updateFamily(f *family, in *expr.Rows, groups []uint32) error {
	args, err := operator.EvalAll(o.Calls[f.calls[0]].Args, in)
	if err != nil {
		return err
	}
	wanted, err := o.passedFilters(f, in)
	if err != nil {
		return err
	}
	rows := o.withoutRepeats(groups, args, wanted)
	ids, _ := o.internArguments(f.table, groups, args, rows)
	var unseen [largestFamily][]int32
	for member := range f.calls {
		unseen[member] = o.Context.Rows(len(rows))
	}
	for i, row := range rows {
		for fresh := wanted[row] &^ f.marks.At[ids[i]]; fresh != 0; fresh &= fresh - 1 {
			member := bits.TrailingZeros8(fresh)
			unseen[member] = append(unseen[member], row)
			f.table.Touch(ids[i])
		}
		f.marks.At[ids[i]] |= wanted[row]
	}
	for member, i := range f.calls {
		err := o.accumulators[i].Update(pick(&o.selected, groups, unseen[member]), operator.Gather(&o.Context.Pool, args, unseen[member]))
		if err != nil {
			return fault.Locate(err, o.Calls[i].Pos)
		}
	}
	return nil
}

// passedFilters marks each row for the calls that take it.
func (o *aggregate) passedFilters(f *family, in *expr.Rows) (_ []uint8, err error) {
	o.wanted = append(o.wanted[:0], make([]uint8, in.Len)...)
	for member, i := range f.calls {
		var rows []int32
		if filter := o.Calls[i].Filter; filter == nil {
			rows = expr.AllRows(in)
		} else if _, rows, err = operator.Where(in, filter); err != nil {
			return nil, err
		}
		for _, row := range rows {
			o.wanted[row] |= 1 << member
		}
	}
	return o.wanted, nil
}

// keepUnseen is for a call that is in no family.
func (o *aggregate) keepUnseen(seen *state.Table, groups []uint32, args []*vec.Vector) ([]uint32, []*vec.Vector) {
	o.wanted = slices.Grow(o.wanted[:0], len(groups))[:len(groups)]
	for row := range o.wanted {
		o.wanted[row] = 1
	}
	rows := o.withoutRepeats(groups, args, o.wanted)
	_, added := o.internArguments(seen, groups, args, rows)
	for i, place := range added {
		rows[i] = rows[place]
	}
	rows = rows[:len(added)]
	return pick(&o.selected, groups, rows), operator.Gather(&o.Context.Pool, args, rows)
}

// internArguments is Table.Intern for the groups and arguments of some rows.
func (o *aggregate) internArguments(seen *state.Table, groups []uint32, args []*vec.Vector, rows []int32) (ids []uint32, added []int32) {
	o.arguments.Reset()
	for _, row := range rows {
		o.encoded = operator.EncodeKeys(append(o.encoded[:0], o.groups.Key(groups[row])...), args, int(row))
		o.arguments.AppendUnder(o.groups.GroupHash(groups[row]), o.encoded)
	}
	ids, added = seen.Intern(&o.arguments)
	for _, place := range added {
		// An argument of a group that never closes is due at once, so that it comes up if a TTL is set later.
		if expiry := o.groups.Expiry(groups[rows[place]]); expiry != state.Never || o.EventTime != operator.NoEventTime {
			seen.SetExpiry(ids[place], expiry)
		} else {
			seen.SetExpiry(ids[place], 0)
		}
	}
	return ids, added
}

// withoutRepeats returns the rows that have any marks. It leaves out most of those that have the group,
// the eight-byte argument and the marks of one shortly before, as hot keys do.
func (o *aggregate) withoutRepeats(groups []uint32, args []*vec.Vector, marks []uint8) []int32 {
	rows := o.Context.Rows(len(groups))
	if len(args) != 1 || args[0].Type.Width() != 8 || args[0].HasNulls() {
		for row := range groups {
			if marks[row] != 0 {
				rows = append(rows, int32(row))
			}
		}
		return rows
	}
	var recent [512]int32 // one more than a row, by a hash
	values := vec.Values[int64](args[0])
	for row, group := range groups {
		slot := &recent[(uint64(values[row])+uint64(group)<<32+uint64(marks[row])<<56)*0x9e3779b97f4a7c15>>55]
		if last := *slot - 1; marks[row] != 0 && (last < 0 || groups[last] != group || values[last] != values[row] || marks[last] != marks[row]) {
			*slot, rows = int32(row)+1, append(rows, int32(row))
		}
	}
	return rows
}
