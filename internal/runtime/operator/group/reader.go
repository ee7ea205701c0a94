package group

import (
	"encoding/binary"
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// Fields returns the columns that a group reader emits after the keys.
func Fields(variables bool) []types.Field {
	if variables {
		return []types.Field{{Name: "variable", Type: types.String}, {Name: "entry", Type: types.String}, {Name: "value", Type: types.String}}
	}
	return []types.Field{{Name: "state", Type: types.String}, {Name: "timeout", Type: types.Timestamp}}
}

type groupReader struct {
	operator.Untimed
	table     *blobTable
	variables bool
	keys      int
	spell     func(stored []byte) []byte
	rows      *vec.Batch
}

// NewReader returns an operator whose Flush emits the first table of a group function: each key's state or,
// with variables, each value, list element and map entry. spell turns what the function stored into text.
func NewReader(env operator.Env, layout state.Layout, keys []*types.Type, variables bool, spell func([]byte) []byte) operator.Keyed {
	rows := vec.NewBatch(append(keys[:len(keys):len(keys)], types.Of(Fields(variables))...))
	return &groupReader{operator.NewUntimed(env), newBlobTable(layout), variables, len(keys), spell, rows}
}

func (o *groupReader) Process(*vec.Batch, *state.Keys) error { return nil }
func (o *groupReader) Tables() []*state.Table                { return []*state.Table{o.table.Table} }

func (o *groupReader) Flush() error {
	return o.table.VisitAll(func(ids []uint32) error {
		o.rows.Reset()
		for _, id := range ids {
			rest := o.table.Key(id)
			for _, column := range o.rows.Columns[:o.keys] {
				rest = column.AppendEncoded(rest)
			}
			values := o.describe(id, rest)
			for i, value := range values {
				o.rows.Columns[o.keys+i].AppendBoxed(value)
			}
			if values != nil {
				o.rows.Len++
			}
			o.rows.Truncate(o.rows.Len)
		}
		return o.Send(o.rows.Columns, o.rows.Len, false)
	})
}

// describe returns the values of Fields for an entry whose key ends with rest, or nil if it is only bookkeeping.
func (o *groupReader) describe(id uint32, rest []byte) []any {
	stored := o.table.blobs.Get(id)
	if !o.variables {
		values := []any{nil, nil}
		if len(stored) > 0 {
			values[0] = o.spell(stored)
		}
		if timeout := o.table.Expiry(id); timeout != state.Never {
			values[1] = timeout - 1
		}
		return values
	}
	name, place := state.CutBytes(rest[1:])
	switch kind, part := rest[0], place[0]; {
	case kind == kindValue:
		return []any{name, nil, o.spell(stored)}
	case kind == kindList && part == partSlot:
		slot, _ := binary.Uvarint(place[1:])
		return []any{name, strconv.FormatUint(slot, 10), o.spell(stored)}
	case kind == kindMap && part == partEntry:
		return []any{name, o.spell(place[1:]), o.spell(stored[8:])}
	default:
		return nil
	}
}
