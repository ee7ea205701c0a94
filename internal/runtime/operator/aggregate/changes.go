package aggregate

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type changingAggregate struct {
	operator.Timed
	Spec
	groups  *state.Table
	calls   []*changingCall
	rows    state.Cells[int64] // in each group
	emitted state.Blobs        // each group's last row, encoded, or nothing
	changes operator.Changes

	selected []uint32
	encoded  []byte
}

// changingCall is one aggregate function. If its accumulator cannot take a row back, or it is DISTINCT,
// it also keeps each group's arguments with their counts.
type changingCall struct {
	*agg.Call
	accumulator agg.Accumulator
	retractor   agg.Retractor // nil if the accumulator is filled anew from the arguments
	arguments   *state.Ordered
	arrivals    *arrivals // keeps the arguments, if their order counts
	replayed    *vec.Batch
}

// NewChanging returns an aggregation that takes back a group's last row when it emits the next.
// If takesDeletes is set, its input may take rows back too. The spec's Emit and TTL play no part.
func NewChanging(env operator.Env, spec Spec, takesDeletes bool) operator.Keyed {
	o := &changingAggregate{Timed: operator.NewTimed(env, spec.EventTime), Spec: spec}
	var columns []state.Column
	output := slices.Clone(spec.Keys)
	for i, call := range spec.Calls {
		c := &changingCall{Call: call, accumulator: call.NewRetracting()}
		if c.retractor, _ = c.accumulator.(agg.Retractor); call.Distinct || takesDeletes && c.retractor == nil {
			c.arguments = state.NewOrdered(state.Layout{Name: spec.Layout.Columns[i], Clock: spec.Layout.Clock})
			var args []*types.Type
			for _, arg := range call.Args {
				args = append(args, arg.Type)
			}
			if c.replayed = vec.NewBatch(args); call.Order() != agg.AnyOrder {
				c.arrivals = newArrivals(c)
			}
		}
		o.calls, columns, output = append(o.calls, c), append(columns, c.accumulator), append(output, call.Type)
	}
	spec.Layout.Columns = append(slices.Clip(spec.Layout.Columns), "rows", "last row")
	o.groups = state.NewTable(spec.Layout, state.KeyWidth(spec.Keys), append(columns, &o.rows, &o.emitted)...)
	o.changes = operator.NewChanges(env.Out, output)
	return o
}

func (o *changingAggregate) Tables() []*state.Table {
	tables := []*state.Table{o.groups}
	for _, c := range o.calls {
		if c.arguments != nil {
			tables = append(tables, c.arguments.Table)
		}
	}
	return tables
}

func (o *changingAggregate) Process(b *vec.Batch, keys *state.Keys) error {
	b, keys, err := o.DropLate(b, keys)
	if err != nil || b.Len == 0 {
		return err
	}
	ids, added := o.groups.Intern(keys)
	for _, id := range ids {
		o.groups.Touch(id)
		o.rows.At[id] += operator.SignOf(b)
	}
	if o.EventTime != operator.NoEventTime {
		operator.ExpireAfter(o.groups, ids, added, b.Columns[o.EventTime], 0)
	}
	in := o.Begin(b)
	for _, c := range o.calls {
		if c.arrivals != nil {
			if err := o.keepArrivals(c, b, in, ids); err != nil {
				return err
			}
			continue
		}
		groups, args, err := callInput(c.Call, in, ids, &o.selected)
		if err != nil {
			return err
		}
		if c.arguments != nil {
			rows := o.keepArguments(c, groups, args, operator.SignOf(b))
			groups, args = pick(&o.selected, groups, rows), operator.Gather(&o.Context.Pool, args, rows)
		}
		if b.Deletes && c.retractor != nil {
			err = c.retractor.Retract(groups, args)
		} else if !b.Deletes {
			err = c.accumulator.Update(groups, args)
		}
		if err != nil {
			return fault.Locate(err, c.Pos)
		}
	}
	return nil
}

func (o *changingAggregate) keepArrivals(c *changingCall, b *vec.Batch, in *expr.Rows, ids []uint32) error {
	all := make([]uint32, len(ids))
	for row := range all {
		all[row] = uint32(row)
	}
	rows, args, err := callInput(c.Call, in, all, &o.selected)
	if err != nil {
		return err
	}
	for i, row := range rows {
		var identity *uint64
		if o.RowKey != 0 {
			o.encoded = in.Column(o.RowKey).EncodeKey(o.encoded[:0], int(row))
			identity = new(xxh3.Hash(o.encoded))
		}
		c.arrivals.change(o.groups.OwnerOf(ids[row]), args, i, identity, b.Deletes)
	}
	return nil
}

// keepArguments counts the arguments of each row, and returns the rows that the accumulator is to get as well:
// for a Retractor, those that are the first or the last of their kind.
func (o *changingAggregate) keepArguments(c *changingCall, groups []uint32, args []*vec.Vector, sign int64) []int32 {
	rows := o.Context.Rows(len(groups))
	decider, descending := c.Decider()
	for row, group := range groups {
		if o.encoded = o.encoded[:0]; decider >= 0 {
			o.encoded = args[decider].EncodeOrder(o.encoded, row, descending, false)
		}
		start := len(o.encoded)
		add := func(encode func(*vec.Vector, []byte, int) []byte, delta int64) int64 {
			o.encoded = o.encoded[:start]
			for _, arg := range args {
				o.encoded = encode(arg, o.encoded, row)
			}
			o.encoded = binary.BigEndian.AppendUint32(o.encoded, uint32(start))
			return c.arguments.Add(o.groups.OwnerOf(group), o.encoded, delta)
		}
		var count int64
		if c.Distinct {
			count = add((*vec.Vector).EncodeKey, sign)
		} else if count = add((*vec.Vector).Encode, sign); count < 0 { // format 1 stored a negative zero as zero
			add((*vec.Vector).Encode, 1)
			count = add((*vec.Vector).EncodeKey, sign)
		}
		if c.retractor != nil && count == max(sign, 0) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// refill computes a group's accumulator from its arguments: from the first alone, if that decides the result.
func (o *changingAggregate) refill(c *changingCall, group uint32) error {
	if c.replayed.Reset(); c.arrivals != nil {
		c.arrivals.replay(o.groups.OwnerOf(group))
	} else {
		c.replay(o.groups.OwnerOf(group))
	}
	c.accumulator.Clear(group)
	o.selected = o.selected[:0]
	for range c.replayed.Len {
		o.selected = append(o.selected, group)
	}
	return c.accumulator.Update(o.selected, c.replayed.Columns)
}

func (c *changingCall) replay(owner state.Owner) {
	decider, _ := c.Decider()
	c.arguments.Scan(owner, func(item []byte, count int64) bool {
		if c.Distinct || decider >= 0 {
			count = 1
		}
		for range count {
			c.replayed.AppendEncoded(operator.PayloadOf(item))
		}
		return decider < 0
	})
}

func (o *changingAggregate) Advance(watermark int64) (int64, error) {
	o.SetTime(watermark, o.Layout.Clock)
	return watermark, nil
}

func (o *changingAggregate) Flush() error {
	if len(o.Keys) == 0 { // a global aggregate has its one row from the first epoch on
		o.SpareKeys.Encode(nil, 1)
		o.groups.Intern(&o.SpareKeys)
	}
	if err := o.groups.VisitTouched(o.emitChanges); err != nil {
		return err
	}
	for _, table := range o.Tables() {
		if err := table.Evict(o.Watermark, nil); err != nil {
			return err
		}
	}
	return nil
}

func (o *changingAggregate) emitChanges(ids []uint32) error {
	var live []uint32
	for _, id := range ids {
		if o.rows.At[id] > 0 || len(o.Keys) == 0 {
			live = append(live, id)
			continue
		}
		if last := o.emitted.Get(id); len(last) > 0 {
			o.changes.Deletes.AppendEncoded(last)
		}
		for _, c := range o.calls {
			if c.arrivals != nil {
				c.arrivals.forget(o.groups.OwnerOf(id))
			}
		}
		o.groups.Delete(id)
	}
	results, err := o.results(live)
	if err != nil {
		return err
	}
	for row, id := range live {
		// The flag keeps a row of no columns apart from no row.
		o.encoded = append(results.Encode(o.encoded[:0], row), 1)
		last := o.emitted.Get(id)
		if bytes.Equal(last, o.encoded) {
			continue
		}
		if len(last) > 0 {
			o.changes.Deletes.AppendEncoded(last)
		}
		o.changes.Inserts.AppendRange(results, row, row+1)
		o.emitted.Set(id, o.encoded)
	}
	return o.changes.Flush()
}

func (o *changingAggregate) results(ids []uint32) (*vec.Batch, error) {
	o.Context.Reset()
	results := &vec.Batch{Columns: operator.NewVectors(&o.Context.Pool, o.Keys), Len: len(ids)}
	o.groups.AppendKeys(results.Columns, ids)
	for _, c := range o.calls {
		var err error
		for i := 0; c.arguments != nil && c.retractor == nil && i < len(ids) && err == nil; i++ {
			err = o.refill(c, ids[i])
		}
		column := o.Context.New(c.Type)
		if err == nil {
			err = c.accumulator.Result(column, ids)
		}
		if err != nil {
			return nil, fault.Locate(err, c.Pos)
		}
		results.Columns = append(results.Columns, column)
	}
	return results, nil
}

func (*changingAggregate) IsPrompt() bool { return false }
