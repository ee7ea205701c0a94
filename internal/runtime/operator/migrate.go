package operator

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// Migration says how the state that an operator had before an edit becomes its present one.
type Migration struct {
	Tables []state.Layout // as stored
	Key    *vec.Reshape
	Rows   [2]*vec.Reshape // of each input whose rows are stored whole
	// Calls has the stored calls. The aggregate of one that is no aggregate function is nil.
	Calls []StoredCall

	twins *twins // or nil
}

// StoredCall is a function whose accumulators are stored, and its place among the operator's calls, or -1.
type StoredCall struct {
	Aggregate *agg.Call
	To        int
}

// Inheritance is the stored table, by its place in Migration.Tables or -1, that a table is restored from, and how.
type Inheritance struct {
	From int
	state.Conversion
}

// migrator is an operator whose stored values depend on the query. It amends an Inheritance for each of its tables,
// which at first converts only the keys of the stored table of the same name.
type migrator interface {
	Migrate(m *Migration, tables []Inheritance)
}

// rewriter is an operator that keeps items in an order which an edit may change.
type rewriter interface {
	Rewrite(m *Migration) error
}

// settler is an operator that moves restored entries between its tables, once they are otherwise complete.
type settler interface {
	Settle() error
}

// Inherit returns how each table of o is restored.
func (m *Migration) Inherit(o Keyed) []Inheritance {
	tables := make([]Inheritance, len(o.Tables()))
	for i, table := range o.Tables() {
		tables[i] = m.table(table.Layout().Name)
	}
	if o, ok := o.(migrator); ok {
		o.Migrate(m, tables)
	}
	return tables
}

// Finish follows the restore of the tables of o.
func (m *Migration) Finish(o Keyed) (err error) {
	if o, ok := o.(rewriter); ok {
		err = o.Rewrite(m)
	}
	if m.twins != nil && err == nil {
		err = o.(merger).MergeTwins(m)
	}
	if o, ok := o.(settler); ok && err == nil {
		err = o.Settle()
	}
	return err
}

func (m *Migration) table(name string) Inheritance {
	from := slices.IndexFunc(m.Tables, func(layout state.Layout) bool { return layout.Name == name && !layout.Transient })
	if from < 0 {
		return Inheritance{From: -1}
	}
	return Inheritance{from, state.Conversion{Key: m.KeyThen(nil), Values: state.InPlace(len(m.Tables[from].Columns))}}
}

// KeyThen converts a key that starts with the operator's. What follows is converted by suffix, or else stays.
func (m *Migration) KeyThen(suffix *vec.Reshape) func(dst, stored []byte) ([]byte, int) {
	if m.Key.IsIdentity() && (suffix == nil || suffix.IsIdentity()) {
		return nil
	}
	return func(dst, stored []byte) ([]byte, int) {
		key, rest := m.Key.Decode(stored)
		dst = EncodeKeys(dst, key.Columns, 0)
		owner := len(dst)
		if m.twins != nil {
			dst = m.twins.tagged(dst, stored[:len(stored)-len(rest)])
		}
		if suffix == nil {
			return append(dst, rest...), owner
		}
		values, _ := suffix.Decode(rest)
		return EncodeKeys(dst, values.Columns, 0), owner
	}
}

// StoredAs returns the place among the stored calls of a present one, or -1.
func (m *Migration) StoredAs(call int) int {
	return slices.IndexFunc(m.Calls, func(stored StoredCall) bool { return stored.To == call })
}

// Accumulators returns the moves of the stored calls' accumulators, which build makes.
func (m *Migration) Accumulators(calls []*agg.Call, build func(*agg.Call) agg.Accumulator) []state.Move {
	moves := make([]state.Move, len(m.Calls))
	for i, stored := range m.Calls {
		if moves[i].To = stored.To; stored.To >= 0 {
			moves[i].Recode, _ = agg.Widening(stored.Aggregate, calls[stored.To], build)
		}
	}
	return moves
}

// ArgumentsOf returns the stored table with the arguments of a present call, and how those are widened.
// Such a table has the name of its call's column.
func (m *Migration) ArgumentsOf(place int, call *agg.Call) (Inheritance, *vec.Reshape) {
	stored := m.StoredAs(place)
	if stored < 0 {
		return Inheritance{From: -1}, nil
	}
	args := vec.NewWidening(m.Calls[stored].Aggregate.ArgTypes(), call.ArgTypes())
	args.Reencodes = m.Key.Reencodes && call.Distinct && slices.ContainsFunc(call.ArgTypes(), func(t *types.Type) bool { return t.Contains(types.KindMap) })
	return m.table(m.Tables[0].Columns[stored]), args
}

// Recoder converts a value that starts with a row, or is nil if nothing changes.
func Recoder(r *vec.Reshape) state.Recoder {
	if r.IsIdentity() {
		return nil
	}
	return func(dst, stored []byte) []byte {
		dst, rest := r.Recode(dst, stored)
		return append(dst, rest...)
	}
}

// EncodeKeys appends a row in the form of a key.
func EncodeKeys(dst []byte, columns []*vec.Vector, row int) []byte {
	for _, column := range columns {
		dst = column.EncodeKey(dst, row)
	}
	return dst
}
