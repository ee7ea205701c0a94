package aggregate

import (
	"encoding/binary"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// Migrate restores a family's table from a stored one that has all of its stored calls. In any other case each call gets
// its arguments in its own table, from which Settle moves them.
func (o *aggregate) Migrate(m *operator.Migration, tables []operator.Inheritance) {
	tables[0].Values = m.Accumulators(o.Calls, (*agg.Call).New)
	own := make([]operator.Inheritance, len(o.Calls))
	for i, call := range o.Calls {
		if call.Distinct {
			own[i] = argumentsOf(m, i, call)
		}
	}
	for place, f := range o.families {
		shared := &tables[len(tables)-len(o.families)+place]
		if *shared = f.inherit(own); shared.From < 0 {
			continue
		}
		for _, i := range f.calls {
			own[i], _ = m.ArgumentsOf(i, o.Calls[i]) // which is empty
		}
	}
	for i, call := range o.Calls {
		if call.Distinct {
			tables = tables[1:]
			tables[0] = own[i]
		}
	}
}

// argumentsOf returns how a call's own table gets its arguments, from the stored one or from that of its stored family.
func argumentsOf(m *operator.Migration, place int, call *agg.Call) operator.Inheritance {
	table, args := m.ArgumentsOf(place, call)
	for from := 1; from < len(m.Tables) && table.From >= 0; from++ {
		columns := m.Tables[from].Columns
		if member := slices.Index(columns, m.Tables[0].Columns[m.StoredAs(place)]); member >= 0 {
			table.From, table.Values = from, slices.Repeat([]state.Move{{To: -1}}, len(columns))
			table.Values[member].Required = true
		}
	}
	table.Key = m.KeyThen(args)
	return table
}

// inherit takes what argumentsOf has given for each call.
func (f *family) inherit(own []operator.Inheritance) operator.Inheritance {
	shared := operator.Inheritance{From: -1}
	for member, i := range f.calls {
		stored := slices.IndexFunc(own[i].Values, func(move state.Move) bool { return move.Required })
		switch {
		case own[i].From < 0:
			continue
		case stored < 0 || shared.From >= 0 && own[i].From != shared.From:
			return operator.Inheritance{From: -1}
		case shared.From < 0:
			shared.From, shared.Key, shared.Values = own[i].From, own[i].Key, slices.Repeat([]state.Move{{To: -1}}, len(own[i].Values))
		}
		shared.Values[stored].To = member
	}
	return shared
}

// Settle moves the arguments in the calls' own tables to those of their families.
func (o *aggregate) Settle() error {
	for _, f := range o.families {
		for member, i := range f.calls {
			own := o.seen[i]
			err := own.VisitAll(func(ids []uint32) error {
				o.arguments.Reset()
				for _, id := range ids {
					o.arguments.AppendUnder(own.GroupHash(id), own.Key(id))
				}
				moved, _ := f.table.Intern(&o.arguments)
				for row, id := range moved {
					f.table.Touch(id)
					f.table.SetExpiry(id, own.Expiry(ids[row]))
					f.marks.At[id] |= 1 << member
					own.Delete(ids[row])
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *sessionWindows) Migrate(m *operator.Migration, tables []operator.Inheritance) {
	moves, empty := m.Accumulators(o.Calls, (*agg.Call).NewMergeable), make([][]byte, len(o.Calls))
	for i, call := range o.Calls {
		accumulator := call.NewMergeable()
		accumulator.Grow(1)
		empty[i] = accumulator.Encode(nil, 0)
	}
	if len(moves) == len(o.Calls) && (state.Conversion{Values: moves}).IsIdentity() {
		return
	}
	const bounds = 16
	tables[0].Values[0].Recode = func(dst, stored []byte) []byte {
		for len(stored) > 0 {
			values := slices.Clone(empty)
			dst, stored = append(dst, stored[:bounds]...), stored[bounds:]
			for _, move := range moves {
				var value []byte
				if value, stored = state.CutBytes(stored); move.Recode != nil && len(value) > 0 {
					value = move.Recode(nil, value)
				}
				if move.To >= 0 {
					values[move.To] = value
				}
			}
			for _, value := range values {
				dst = state.AppendBytes(dst, value)
			}
		}
		return dst
	}
}

func (o *changingAggregate) Migrate(m *operator.Migration, tables []operator.Inheritance) {
	before, places := m.Key.From(), m.Key.Places()
	keys, after := len(before), slices.Clone(o.Keys)
	for _, stored := range m.Calls {
		before = append(before, stored.Aggregate.Type)
	}
	for i, call := range o.Calls {
		after, places = append(after, call.Type), append(places, -1)
		if stored := m.StoredAs(i); stored >= 0 {
			places[keys+i] = keys + stored
		}
	}
	rows, lastRow := state.Move{To: len(o.Calls)}, state.Move{To: len(o.Calls) + 1, Recode: operator.Recoder(vec.NewReshape(before, after, places))}
	tables[0].Values = append(m.Accumulators(o.Calls, (*agg.Call).NewRetracting), rows, lastRow)
	for i, c := range o.calls {
		if c.arguments != nil {
			tables = tables[1:]
			tables[0], _ = m.ArgumentsOf(i, c.Call)
		}
	}
}

func (o *changingAggregate) Rewrite(m *operator.Migration) error {
	for i, c := range o.calls {
		_, args := m.ArgumentsOf(i, c.Call)
		if c.arguments == nil || args == nil || args.IsIdentity() {
			continue
		}
		err := o.groups.VisitAll(func(ids []uint32) error {
			for _, id := range ids {
				c.arguments.Rewrite(o.groups.OwnerOf(id), func(dst, item []byte) []byte { return c.widened(dst, item, args) })
				if args.Reencodes { // distinct arguments may have become one
					o.groups.Touch(id)
					if err := o.refill(c, id); err != nil {
						return err
					}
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

// widened appends an item of the call's arguments with wider values, and the ordering that those have.
func (c *changingCall) widened(dst, item []byte, args *vec.Reshape) []byte {
	payload := operator.PayloadOf(item)
	ordering := item[:len(item)-len(payload)-4]
	row, _ := args.Decode(payload)
	decide := func() {
		if decider, descending := c.Decider(); decider >= 0 {
			dst = row.Columns[decider].EncodeOrder(dst, 0, descending, false)
		}
	}
	switch {
	case c.arrivals == nil || item[0] < inOrder:
		decide()
	case item[0] == inOrder:
		dst = append(dst, inOrder)
		decide()
		dst = append(dst, ordering[len(ordering)-8:]...)
	default:
		dst = append(dst, ordering...)
	}
	start := len(dst)
	if c.Distinct {
		dst = operator.EncodeKeys(dst, row.Columns, 0)
	} else {
		dst = row.Encode(dst, 0)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(start))
}
