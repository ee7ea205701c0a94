// Package aggregate groups rows by keys, windows and sessions.
package aggregate

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// Emit says which groups an aggregation emits in an epoch.
type Emit int

// The choices of Emit.
const (
	EmitClosed  Emit = iota // those that the watermark has passed
	EmitTouched             // those that got a row
	EmitAll
	EmitAtOnce // those that got a row, after each batch of rows
)

// Spec describes an aggregation. Its output is the keys and then the calls.
type Spec struct {
	// RowKey, if not 0, is the column that tells a row which may be taken back from others with equal arguments.
	RowKey expr.ColumnID
	Keys   []*types.Type
	Calls  []*agg.Call
	Emit   Emit
	// EventTime is the place in the input of the key by which groups close, or NoEventTime.
	EventTime int
	// TTL, if not 0, is how many microseconds a group lives after its last row. It is for groups that never close.
	TTL int64
	// Retracting asks for the accumulators of NewChanging, to read its state.
	Retracting bool
	// Layout has one column for each call.
	Layout state.Layout
}

type aggregate struct {
	operator.Timed
	Spec
	lifetime     operator.Lifetime
	groups       *state.Table
	accumulators []agg.Accumulator
	seen         []*state.Table // for each DISTINCT call, the groups' arguments so far
	families     []*family

	arguments state.Keys
	encoded   []byte
	selected  []uint32
	wanted    []uint8
}

// New returns an operator that groups rows by their keys.
func New(env operator.Env, spec Spec) operator.Keyed {
	o := &aggregate{Timed: operator.NewTimed(env, spec.EventTime), Spec: spec, seen: make([]*state.Table, len(spec.Calls))}
	o.lifetime.Span = spec.TTL
	var columns []state.Column
	for i, call := range spec.Calls {
		newAccumulator := call.New
		if spec.Retracting {
			newAccumulator = call.NewRetracting
		}
		o.accumulators = append(o.accumulators, newAccumulator())
		columns = append(columns, o.accumulators[i])
		if call.Distinct {
			o.seen[i] = state.NewTable(state.Layout{Name: spec.Layout.Columns[i], Clock: spec.Layout.Clock}, -1)
		}
	}
	o.families = newFamilies(spec.Calls, spec.Layout)
	o.groups = state.NewTable(spec.Layout, state.KeyWidth(spec.Keys), columns...)
	return o
}

func (o *aggregate) Tables() []*state.Table {
	tables := []*state.Table{o.groups}
	for _, table := range o.seen {
		if table != nil {
			tables = append(tables, table)
		}
	}
	for _, f := range o.families {
		tables = append(tables, f.table)
	}
	return tables
}

func (o *aggregate) Process(b *vec.Batch, keys *state.Keys) error {
	b, keys, err := o.DropLate(b, keys)
	if err != nil || b.Len == 0 {
		return err
	}
	ids, err := o.groupsOf(b, keys, o.EventTime)
	if err != nil {
		return err
	}
	in := o.Begin(b)
	for _, f := range o.families {
		if err := o.updateFamily(f, in, ids); err != nil {
			return err
		}
	}
	for i, call := range o.Calls {
		if slices.ContainsFunc(o.families, func(f *family) bool { return slices.Contains(f.calls, i) }) {
			continue
		}
		groups, args, err := callInput(call, in, ids, &o.selected)
		if err != nil {
			return err
		}
		if call.Distinct {
			groups, args = o.keepUnseen(o.seen[i], groups, args)
		}
		if err := o.accumulators[i].Update(groups, args); err != nil {
			return fault.Locate(err, call.Pos)
		}
	}
	return o.emitAtOnce(ids)
}

// ProcessRight takes what a Partial has made, of which nothing is late.
func (o *aggregate) ProcessRight(b *vec.Batch, keys *state.Keys) error {
	ids, err := o.groupsOf(b, keys, len(o.Calls))
	if err != nil {
		return err
	}
	for i, call := range o.Calls {
		if err := o.accumulators[i].(agg.Combiner).Combine(ids, b.Columns[i]); err != nil {
			return fault.Locate(err, call.Pos)
		}
	}
	return o.emitAtOnce(ids)
}

// groupsOf returns the group of each row, and notes that it changes. If groups close, it is by the column at the given place.
func (o *aggregate) groupsOf(b *vec.Batch, keys *state.Keys, eventTime int) ([]uint32, error) {
	if err := o.expireIdle(); err != nil {
		return nil, err
	}
	ids, added := o.groups.Intern(keys)
	for _, id := range ids {
		if o.groups.Touch(id); o.TTL > 0 {
			o.lifetime.Renew(o.groups, id, o.Clock.Now)
		}
	}
	if o.EventTime != operator.NoEventTime {
		operator.ExpireAfter(o.groups, ids, added, b.Columns[eventTime], 0)
	}
	return ids, nil
}

func (o *aggregate) emitAtOnce(ids []uint32) error {
	if o.Emit != EmitAtOnce {
		return nil
	}
	o.selected = append(o.selected[:0], ids...)
	slices.Sort(o.selected)
	return o.emitGroups(slices.Compact(o.selected))
}

// callInput returns the groups and arguments of the rows that pass a call's filter.
// The arguments of other rows are never computed, since they might fail.
func callInput(call *agg.Call, in *expr.Rows, ids []uint32, scratch *[]uint32) ([]uint32, []*vec.Vector, error) {
	if call.Filter != nil {
		var rows []int32
		var err error
		if in, rows, err = operator.Where(in, call.Filter); err != nil {
			return nil, nil, err
		}
		ids = pick(scratch, ids, rows)
	}
	args, err := operator.EvalAll(call.Args, in)
	return ids, args, err
}

// pick returns the ids at the given rising places, in scratch, which ids may be.
func pick(scratch *[]uint32, ids []uint32, rows []int32) []uint32 {
	picked := (*scratch)[:0]
	for _, row := range rows {
		picked = append(picked, ids[row])
	}
	*scratch = picked
	return picked
}

func (o *aggregate) Advance(watermark int64) (int64, error) {
	switch o.SetTime(watermark, o.Layout.Clock); o.Emit {
	case EmitClosed:
		return watermark, o.evict(o.emitGroups)
	case EmitAtOnce:
		return watermark, cmp.Or(o.evict(nil), o.expireIdle())
	default:
		return watermark, o.expireIdle()
	}
}

// expireIdle drops the groups that have outlived the TTL. A group's distinct arguments live as long as it does.
func (o *aggregate) expireIdle() error {
	if looked, err := o.lifetime.Expire(o.groups, o.Clock.Now); !looked || err != nil {
		return err
	}
	for _, seen := range o.Tables()[1:] {
		err := seen.VisitDue(o.Clock.Now, func(ids []uint32) error {
			o.Context.Reset()
			columns := operator.NewVectors(&o.Context.Pool, o.Keys)
			seen.AppendKeys(columns, ids)
			o.arguments.Encode(columns, len(ids))
			for i, group := range o.groups.Find(&o.arguments) {
				if group == state.Missing {
					seen.Delete(ids[i])
				} else {
					seen.SetExpiry(ids[i], o.groups.Expiry(group))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *aggregate) Flush() error {
	if len(o.Keys) == 0 { // a global aggregate has its one row in every epoch
		o.SpareKeys.Encode(nil, 1)
		ids, _ := o.groups.Intern(&o.SpareKeys)
		o.groups.Touch(ids[0])
	}
	switch o.Emit {
	case EmitAll:
		return o.groups.VisitAll(o.emitGroups)
	case EmitTouched:
		if err := o.groups.VisitTouched(o.emitGroups); err != nil {
			return err
		}
		return o.evict(nil)
	default:
		return nil
	}
}

func (o *aggregate) evict(visitor state.Visitor) error {
	if o.EventTime == operator.NoEventTime {
		return nil
	}
	for _, table := range o.Tables() {
		if err := table.Evict(o.Watermark, visitor); err != nil {
			return err
		}
		visitor = nil // only the groups are emitted
	}
	return nil
}

func (o *aggregate) emitGroups(ids []uint32) error {
	o.Context.Reset()
	columns := operator.NewVectors(&o.Context.Pool, o.Keys)
	o.groups.AppendKeys(columns, ids)
	columns, err := appendResults(&o.Context.Pool, columns, o.Calls, o.accumulators, ids)
	if err != nil {
		return err
	}
	return o.Send(columns, len(ids), false)
}

// appendResults adds a column with each call's values for the given groups.
func appendResults(
	pool *vec.Pool, columns []*vec.Vector, calls []*agg.Call, accumulators []agg.Accumulator, groups []uint32,
) ([]*vec.Vector, error) {
	for i, call := range calls {
		result := pool.New(call.Type)
		if err := accumulators[i].Result(result, groups); err != nil {
			return nil, fault.Locate(err, call.Pos)
		}
		columns = append(columns, result)
	}
	return columns, nil
}

func (o *aggregate) IsPrompt() bool { return o.Emit == EmitClosed || o.Emit == EmitAtOnce }
