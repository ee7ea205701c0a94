package statestore

import (
	"github.com/mbatch-engine/mbatch/internal/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/codec"
	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/expr/agg"
	"github.com/mbatch-engine/mbatch/internal/operator"
	"github.com/mbatch-engine/mbatch/internal/sql"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// entries turns a table of state into rows. For an aggregation, it is the one that wrote the table, in complete mode.
type entries struct {
	fields   []types.Field
	operator operator.Keyed
	budget   *state.Budget
	emit     func(*vec.Batch) error
}

func newEntries(table checkpoint.Table) (*entries, error) {
	e, view := &entries{}, table.View
	spec := operator.AggregateSpec{Emit: operator.EmitAll, EventTime: operator.NoEventTime, Layout: table.Layout}
	for _, key := range view.Keys {
		t, err := sql.ParseType(key.Type)
		if err != nil {
			return nil, err
		}
		e.fields, spec.Keys = append(e.fields, types.Field{Name: key.Name, Type: t}), append(spec.Keys, t)
	}
	for _, described := range view.Calls {
		call, err := rebind(described)
		if err != nil {
			return nil, err
		}
		e.fields, spec.Calls = append(e.fields, types.Field{Name: described.Name, Type: call.Type}), append(spec.Calls, call)
	}
	env := operator.Env{Clock: &expr.Clock{}, Out: e}
	if f := view.Function; f != nil {
		e.fields = append(e.fields, operator.GroupFields(f.Variables)...)
		spell := func(stored []byte) []byte { return codec.JSON(stored, f.FieldNames) }
		e.operator = operator.NewGroupReader(env, table.Layout, spec.Keys, f.Variables, spell)
	} else if view.Session {
		e.operator = operator.NewSessions(env, spec, 0)
	} else {
		spec.Layout.Columns, spec.Retracting = spec.Layout.Columns[:len(spec.Calls)], view.Changing // any others are the operator's own
		e.operator = operator.NewAggregate(env, spec)
	}
	return e, nil
}

func rebind(described checkpoint.ViewCall) (*agg.Call, error) {
	var args []*expr.Expr
	for _, arg := range described.Args {
		t, err := sql.ParseType(arg.Type)
		if err != nil {
			return nil, err
		}
		if arg.Constant == nil {
			args = append(args, expr.Column(expr.NewColumnID(), "", t))
			continue
		}
		constant := vec.New(t)
		constant.AppendEncoded(arg.Constant)
		args = append(args, expr.Literal(t, constant.Get(0)))
	}
	call, err := agg.Bind(expr.Env{}, described.Function, args)
	if err == nil {
		call.Distinct = described.Distinct
	}
	return call, err
}

func (e *entries) Push(b *vec.Batch) error { return e.emit(b) }

func (e *entries) each(emit func(*vec.Batch) error) error {
	e.emit = emit
	return e.operator.Flush()
}
