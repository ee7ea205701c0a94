package analyzer

import (
	"context"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

func (r *Relation) mapAsync(n *unresolved.MapAsync) (*Relation, error) {
	lookup, fields, err := n.Bind(logical.Fields(r.Node.Columns()))
	if err != nil {
		return nil, err
	}
	node := &logical.Lookup{
		Input: r.Node, Keys: logical.IDs(r.Node.Columns()), Result: logical.NewColumn("found", types.Array(types.Struct(fields...))),
		Name: n.Name, Options: n.Options, EveryRow: true,
		Open: func(context.Context, *time.Location) (connector.Lookup, error) { return lookup, nil },
	}
	return relationOf(node.Rows(nil)), nil
}

// overScan returns the scan under a chain of projections and filters, each of the chain's columns as an expression
// over it, and the filters' conditions. The scan is nil for any other plan.
func overScan(n logical.Node) (scan *logical.Scan, columns map[expr.ColumnID]*expr.Expr, conditions []*expr.Expr) {
	switch n := n.(type) {
	case *logical.Scan:
		return n, logical.DefinitionsOf(logical.Passed(n.Output)), nil
	case *logical.Filter:
		if scan, columns, conditions = overScan(n.Input); scan != nil {
			conditions = append(conditions, logical.Substitute(n.Condition, columns))
		}
	case *logical.Project:
		var inner map[expr.ColumnID]*expr.Expr
		if scan, inner, conditions = overScan(n.Input); scan != nil {
			columns = logical.DefinitionsOf(each.Map(n.Items, func(item logical.Named) logical.Named {
				return logical.Named{Column: item.Column, Expr: logical.Substitute(item.Expr, inner)}
			}))
		}
	}
	return scan, columns, conditions
}

// lookupJoin joins each left row to the rows that the right table has for it now.
func (a Analyzer) lookupJoin(left, right *Relation, clause *unresolved.Join) (*Relation, error) {
	scan, definitions, conditions := overScan(right.Node)
	var source connector.LookupSource
	if scan != nil {
		source, _ = scan.Table.Source.(connector.LookupSource)
	}
	if source == nil {
		return nil, unsupported(clause.Pos, "FOR SYSTEM_TIME AS OF PROCTIME() on a table that cannot be asked by key").
			WithHint("Use a 'postgres' or 'http' table; or join to a static table, whose option 'refreshInterval' has it read again.")
	}
	if clause.Kind != unresolved.InnerJoin && clause.Kind != unresolved.LeftJoin || clause.On == nil {
		return nil, unsupported(clause.Pos, "a lookup that is not an INNER or a LEFT join with ON")
	}
	columns := slices.Concat(left.columns, right.columns)
	on, err := a.binder("ON", columns).condition(clause.On, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")
	if err != nil {
		return nil, err
	}
	node, residual, err := a.lookupOf(left.Node, scan, source, logical.Substitute(on, definitions).Conjuncts())
	if err != nil {
		return nil, err
	}
	joined := node.Rows(logical.IDs(left.Node.Columns()))
	joined.Generated, joined.Outer = scan.Output[:len(scan.Fields)], clause.Kind == unresolved.LeftJoin
	if residual = append(conditions, residual...); len(residual) > 0 {
		if joined.Rows, err = a.matchingRows(joined, expr.And(residual)); err != nil {
			return nil, err
		}
	}
	return newRelation(rightColumns(joined, node, right, definitions), columns, nil), nil
}

// rightColumns computes the right relation's columns from the rows that were found. Where none was, they are NULL.
func rightColumns(joined *logical.Generate, node *logical.Lookup, right *Relation, definitions map[expr.ColumnID]*expr.Expr) logical.Node {
	matched := logical.NewNamed("matched", logical.Called(">", logical.Called("size", joined.Rows), expr.Literal(types.Int, int32(0))))
	joined.Input, joined.Keep = logical.Extend(node, []logical.Named{matched}), append(joined.Keep, matched.ID)
	return logical.Extend(joined, each.Map(right.Node.Columns(), func(column logical.Column) logical.Named {
		value := definitions[column.ID]
		if value.Op != expr.OpColumn && joined.Outer {
			value = logical.Called("if", matched.Ref(), value, expr.Literal(column.Type, nil))
		}
		return logical.Named{Column: column, Expr: value}
	}))
}

// lookupOf takes the keys out of a join's conditions, which read the columns of left and scan, and returns the rest.
func (a Analyzer) lookupOf(left logical.Node, scan *logical.Scan, source connector.LookupSource, conditions []*expr.Expr) (*logical.Lookup, []*expr.Expr, error) {
	table, available := scan.Table, logical.SetOf(logical.IDs(left.Columns()))
	required, options := source.DescribeLookup()
	values := map[int]*expr.Expr{} // by place among the table's fields
	var places []int
	conditions = slices.DeleteFunc(conditions, func(e *expr.Expr) bool {
		for side := 0; e.Calls("=") && side < 2; side++ {
			place, other := logical.IndexOf(scan.Output[:len(table.Fields)], logical.WidenedColumn(e.Args[side])), e.Args[1-side]
			if place < 0 || values[place] != nil || !available.Covers(other) ||
				required != nil && scopeOf(each.Map(required, func(name string) logical.Column { return logical.Column{Name: name} })).indexOf(table.Fields[place].Name) < 0 {
				continue
			}
			// A value that the column's type cannot hold equals none of its values.
			if value, err := a.Env.TryCast(other, table.Fields[place].Type); err == nil {
				values[place], places = value, append(places, place)
				return true
			}
		}
		return false
	})
	if required != nil {
		places = each.Map(required, func(name string) int { return types.IndexOf(table.Fields, name) })
	}
	if missing := slices.IndexFunc(places, func(place int) bool { return values[place] == nil }); missing >= 0 {
		return nil, nil, fault.Script("LOOKUP_KEY_REQUIRED", "%s is asked by %s", table.Info.Description, quoted(required[missing])).
			WithHint("Declare that column, and say in ON what it equals, in its own type.")
	} else if len(places) == 0 {
		return nil, nil, fault.Script("LOOKUP_KEY_REQUIRED", "a lookup needs a key").WithHint("Say in ON what a column of %s equals.", table.Info.Description)
	}
	node := &logical.Lookup{Name: table.Info.Description, Options: options, Result: logical.NewColumn("found", types.Array(types.Struct(table.Fields...)))}
	node.Input, node.Keys = logical.Materialize(left, each.Map(places, func(place int) *expr.Expr { return values[place] }))
	node.Open = func(ctx context.Context, zone *time.Location) (connector.Lookup, error) {
		return source.OpenLookup(ctx, connector.LookupSpec{Schema: types.ArrowSchema(table.Fields), Keys: places, Zone: zone})
	}
	return node, conditions, nil
}
