package aggregate

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type sessionWindows struct {
	operator.Timed
	Spec
	window   int
	keyTable *state.Table
	sessions *sessionLists

	slots, selected []uint32
	bridges         []int // the rows that join sessions
	// The sessions that are about to be emitted.
	owners       []uint32
	starts, ends []int64
}

// NewSessions returns an aggregation whose first key is a session. The input has each row's own window at the
// place window, and is keyed by the other keys. The spec's Layout has one column for all calls.
func NewSessions(env operator.Env, spec Spec, window int) operator.Keyed {
	o := &sessionWindows{Timed: operator.NewTimed(env, spec.EventTime), Spec: spec, window: window, sessions: &sessionLists{}}
	for _, call := range spec.Calls {
		o.sessions.accumulators = append(o.sessions.accumulators, call.NewMergeable())
	}
	o.keyTable = state.NewTable(spec.Layout, state.KeyWidth(spec.Keys[1:]), o.sessions)
	return o
}

func (o *sessionWindows) Tables() []*state.Table { return []*state.Table{o.keyTable} }

func (o *sessionWindows) Process(b *vec.Batch, keys *state.Keys) error {
	b, keys, err := o.DropLate(b, keys)
	if err != nil || b.Len == 0 {
		return err
	}
	windows := b.Columns[o.window]
	starts, ends := vec.Values[int64](windows.Children[0]), vec.Values[int64](windows.Children[1])
	ids, _ := o.keyTable.Intern(keys)
	o.bridges = o.bridges[:0]
	for row, id := range ids {
		if o.keyTable.Touch(id); !o.sessions.cover(id, starts[row], ends[row]) {
			o.bridges = append(o.bridges, row)
		}
	}
	// A merge copies the later session's values, so in this order none are copied twice.
	slices.SortFunc(o.bridges, func(a, b int) int { return cmp.Compare(starts[a], starts[b]) })
	for _, row := range o.bridges {
		if err := o.sessions.bridge(ids[row], starts[row], ends[row]); err != nil {
			return err
		}
	}
	// Only now is it known where each row belongs: a later row may have bridged two sessions.
	o.slots = o.slots[:0]
	for row, id := range ids {
		o.slots = append(o.slots, o.sessions.reaching(id, starts[row]))
		if o.Emit == EmitClosed {
			o.keyTable.SetExpiry(id, o.sessions.at[o.sessions.first(id)].end)
		}
	}
	in := o.Begin(b)
	for i, call := range o.Calls {
		slots, args, err := callInput(call, in, o.slots, &o.selected)
		if err == nil {
			err = fault.Locate(o.sessions.accumulators[i].Update(slots, args), call.Pos)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *sessionWindows) Advance(watermark int64) (int64, error) {
	o.SetTime(watermark, o.Layout.Clock)
	return watermark, o.keyTable.VisitDue(o.Watermark, func(ids []uint32) error {
		if err := o.emitThrough(ids, o.Watermark); err != nil {
			return err
		}
		for _, id := range ids {
			if open := o.sessions.dropThrough(id, o.Watermark); open != noSession {
				o.keyTable.SetExpiry(id, o.sessions.at[open].end)
			} else {
				o.keyTable.Delete(id)
			}
		}
		return nil
	})
}

func (o *sessionWindows) Flush() error {
	if o.Emit != EmitAll {
		return nil
	}
	return o.keyTable.VisitAll(func(ids []uint32) error { return o.emitThrough(ids, state.Never) })
}

// emitThrough emits the sessions of the given keys that end at or before through.
func (o *sessionWindows) emitThrough(ids []uint32, through int64) error {
	o.owners, o.starts, o.ends, o.slots = o.owners[:0], o.starts[:0], o.ends[:0], o.slots[:0]
	for _, id := range ids {
		o.sessions.each(o.sessions.At[id], through, func(slot uint32) {
			o.owners, o.slots = append(o.owners, id), append(o.slots, slot)
			o.starts, o.ends = append(o.starts, o.sessions.at[slot].start), append(o.ends, o.sessions.at[slot].end)
		})
	}
	o.Context.Reset()
	n, columns := len(o.slots), operator.NewVectors(&o.Context.Pool, o.Keys)
	columns[0].Len = n
	copy(vec.Extend[int64](columns[0].Children[0], n), o.starts)
	copy(vec.Extend[int64](columns[0].Children[1], n), o.ends)
	o.keyTable.AppendKeys(columns[1:], o.owners)
	columns, err := appendResults(&o.Context.Pool, columns, o.Calls, o.sessions.accumulators, o.slots)
	if err != nil {
		return err
	}
	return o.Send(columns, n, false)
}

func (o *sessionWindows) IsPrompt() bool { return o.Emit != EmitAll }
