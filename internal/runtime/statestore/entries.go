package statestore

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/aggregate"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/group"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/codec"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// entries turns a table of state into rows. For an aggregation, it is the one that wrote the table, in complete mode.
type entries struct {
	fields   []types.Field
	operator operator.Keyed
	budget   *state.Budget
	emit     func(*vec.Batch) error
}

// readable has the kinds of state whose first table can be read.
var readable = []string{deploy.Aggregate, deploy.Sessions, deploy.Dedupe, deploy.DedupeWithin, deploy.GroupFunction, deploy.GroupPrimitives}

func newEntries(commit *checkpoint.Commit, place int) (*entries, error) {
	table := commit.Tables[place]
	e, view := &entries{}, commit.Pipeline.State(table.Owner)
	spec := aggregate.Spec{Emit: aggregate.EmitAll, EventTime: operator.NoEventTime, Layout: table.Layout}
	for _, key := range view.Keys {
		t, err := types.Parse(key.Type)
		if err != nil {
			return nil, err
		}
		e.fields, spec.Keys = append(e.fields, types.Field{Name: key.Name, Type: t}), append(spec.Keys, t)
	}
	for _, described := range view.Calls {
		call, err := described.Bind()
		if err != nil {
			return nil, err
		}
		e.fields, spec.Calls = append(e.fields, types.Field{Name: described.Name, Type: call.Type}), append(spec.Calls, call)
	}
	env := operator.Env{Clock: &expr.Clock{}, Out: e}
	if variables := view.Kind == deploy.GroupPrimitives; variables || view.Kind == deploy.GroupFunction {
		e.fields = append(e.fields, group.Fields(variables)...)
		spell := func(stored []byte) []byte { return codec.JSON(stored, view.FieldNames) }
		e.operator = group.NewReader(env, table.Layout, spec.Keys, variables, spell)
	} else if view.Kind == deploy.Sessions {
		e.operator = aggregate.NewSessions(env, spec, 0)
	} else {
		spec.Layout.Columns, spec.Retracting = spec.Layout.Columns[:len(spec.Calls)], view.Has(deploy.AsChanges) // any others are the operator's own
		e.operator = aggregate.New(env, spec)
	}
	return e, nil
}

func (e *entries) Push(b *vec.Batch) error { return e.emit(b) }

func (e *entries) each(emit func(*vec.Batch) error) error {
	e.emit = emit
	return e.operator.Flush()
}
