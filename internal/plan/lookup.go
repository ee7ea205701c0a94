package plan

import (
	"context"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Lookup adds to each row, as Result, an array of the rows that an asynchronous request finds for its Keys.
type Lookup struct {
	Input   Node
	Keys    []expr.ColumnID
	Result  Column
	Name    string
	Options connector.LookupOptions
	Open    func(ctx context.Context, zone *time.Location) (connector.Lookup, error)
	// EveryRow asks once for each row, whether its key is NULL or has been asked before.
	EveryRow bool
}

func (n *Lookup) Inputs() []Node    { return []Node{n.Input} }
func (n *Lookup) Columns() []Column { return append(slices.Clip(n.Input.Columns()), n.Result) }

// rows returns the step that joins each row to what it found.
func (n *Lookup) rows(keep []expr.ColumnID) *Generate {
	generated := mapped(n.Result.Type.Elem.Fields, func(field types.Field) Column { return newColumn(field.Name, field.Type) })
	return &Generate{Input: n, Rows: n.Result.Ref(), Keep: keep, Generated: generated}
}

func (r *Relation) mapAsync(n *sql.MapAsync) (*Relation, error) {
	lookup, fields, err := n.Bind(Fields(r.Node.Columns()))
	if err != nil {
		return nil, err
	}
	node := &Lookup{
		Input: r.Node, Keys: IDs(r.Node.Columns()), Result: newColumn("found", types.Array(types.Struct(fields...))),
		Name: n.Name, Options: n.Options, EveryRow: true,
		Open: func(context.Context, *time.Location) (connector.Lookup, error) { return lookup, nil },
	}
	return relationOf(node.rows(nil)), nil
}

// overScan returns the scan under a chain of projections and filters, each of the chain's columns as an expression
// over it, and the filters' conditions. The scan is nil for any other plan.
func overScan(n Node) (scan *Scan, columns map[expr.ColumnID]*expr.Expr, conditions []*expr.Expr) {
	switch n := n.(type) {
	case *Scan:
		return n, definitionsOf(passed(n.Output)), nil
	case *Filter:
		if scan, columns, conditions = overScan(n.Input); scan != nil {
			conditions = append(conditions, substitute(n.Condition, columns))
		}
	case *Project:
		var inner map[expr.ColumnID]*expr.Expr
		if scan, inner, conditions = overScan(n.Input); scan != nil {
			columns = definitionsOf(mapped(n.Items, func(item Named) Named { return Named{item.Column, substitute(item.Expr, inner)} }))
		}
	}
	return scan, columns, conditions
}

// lookupJoin joins each left row to the rows that the right table has for it now.
func (a Analyzer) lookupJoin(left, right *Relation, clause *sql.Join) (*Relation, error) {
	scan, definitions, conditions := overScan(right.Node)
	var source connector.LookupSource
	if scan != nil {
		source, _ = scan.Table.Source.(connector.LookupSource)
	}
	if source == nil {
		return nil, unsupported(clause.Pos, "FOR SYSTEM_TIME AS OF PROCTIME() on a table that cannot be asked by key").
			WithHint("Use a 'postgres' or 'http' table; or join to a static table, whose option 'refreshInterval' has it read again.")
	}
	if clause.Kind != sql.InnerJoin && clause.Kind != sql.LeftJoin || clause.On == nil {
		return nil, unsupported(clause.Pos, "a lookup that is not an INNER or a LEFT join with ON")
	}
	columns := slices.Concat(left.columns, right.columns)
	on, err := a.binder("ON", columns).condition(clause.On, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")
	if err != nil {
		return nil, err
	}
	node, residual, err := a.lookupOf(left.Node, scan, source, substitute(on, definitions).Conjuncts())
	if err != nil {
		return nil, err
	}
	joined := node.rows(IDs(left.Node.Columns()))
	joined.Generated, joined.Outer = scan.Output[:len(scan.Fields)], clause.Kind == sql.LeftJoin
	if residual = append(conditions, residual...); len(residual) > 0 {
		if joined.Rows, err = a.matchingRows(joined, expr.And(residual)); err != nil {
			return nil, err
		}
	}
	return newRelation(rightColumns(joined, node, right, definitions), columns, nil), nil
}

// rightColumns computes the right relation's columns from the rows that were found. Where none was, they are NULL.
func rightColumns(joined *Generate, node *Lookup, right *Relation, definitions map[expr.ColumnID]*expr.Expr) Node {
	matched := named("matched", called(">", called("size", joined.Rows), expr.Literal(types.Int, int32(0))))
	joined.Input, joined.Keep = extend(node, []Named{matched}), append(joined.Keep, matched.ID)
	return extend(joined, mapped(right.Node.Columns(), func(column Column) Named {
		value := definitions[column.ID]
		if value.Op != expr.OpColumn && joined.Outer {
			value = called("if", matched.Ref(), value, expr.Literal(column.Type, nil))
		}
		return Named{column, value}
	}))
}

// lookupOf takes the keys out of a join's conditions, which read the columns of left and scan, and returns the rest.
func (a Analyzer) lookupOf(left Node, scan *Scan, source connector.LookupSource, conditions []*expr.Expr) (*Lookup, []*expr.Expr, error) {
	table, available := scan.Table, setOf(IDs(left.Columns()))
	required, options := source.DescribeLookup()
	values := map[int]*expr.Expr{} // by place among the table's fields
	var places []int
	conditions = slices.DeleteFunc(conditions, func(e *expr.Expr) bool {
		for side := 0; e.Calls("=") && side < 2; side++ {
			place, other := IndexOf(scan.Output[:len(table.Fields)], widenedColumn(e.Args[side])), e.Args[1-side]
			if place < 0 || values[place] != nil || !available.covers(other) ||
				required != nil && scopeOf(mapped(required, func(name string) Column { return Column{Name: name} })).indexOf(table.Fields[place].Name) < 0 {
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
		places = mapped(required, func(name string) int { return types.IndexOf(table.Fields, name) })
	}
	if missing := slices.IndexFunc(places, func(place int) bool { return values[place] == nil }); missing >= 0 {
		return nil, nil, fault.Script("", "%s is asked by %s", table.Info.Description, quoted(required[missing])).
			WithHint("Declare that column, and say in ON what it equals, in its own type.")
	} else if len(places) == 0 {
		return nil, nil, fault.Script("", "a lookup needs a key").WithHint("Say in ON what a column of %s equals.", table.Info.Description)
	}
	node := &Lookup{Name: table.Info.Description, Options: options, Result: newColumn("found", types.Array(types.Struct(table.Fields...)))}
	node.Input, node.Keys = materialize(left, mapped(places, func(place int) *expr.Expr { return values[place] }))
	node.Open = func(ctx context.Context, zone *time.Location) (connector.Lookup, error) {
		return source.OpenLookup(ctx, connector.LookupSpec{Schema: types.ArrowSchema(table.Fields), Keys: places, Zone: zone})
	}
	return node, conditions, nil
}
