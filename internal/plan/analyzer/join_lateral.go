package analyzer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// joinLateral joins each row of left to the rows of a subquery that reads it.
func (a Analyzer) joinLateral(left, right *Relation, clause *unresolved.Join) (*Relation, error) {
	if clause.Kind != unresolved.InnerJoin && clause.Kind != unresolved.LeftJoin || clause.Natural || clause.Using != nil {
		return nil, fault.Script("INVALID_LATERAL_JOIN_TYPE", "a LATERAL subquery takes a CROSS, INNER or LEFT join, "+
			"with at most an ON condition")
	}
	b, columns := a.binder("ON"), slices.Concat(left.columns, right.columns)
	b.joinsSubqueries = true
	placeholder, err := b.placeholder("lateral_subquery", types.Boolean, nil, right.Node)
	if err != nil {
		return nil, err
	}
	j := &subqueryJoiner{input: left.Node, left: left.Node}
	d, _ := j.instance(placeholder)
	items := logical.Passed(right.Node.Columns())
	for i := range items {
		items[i].Expr = d.values[i]
	}
	var on []*expr.Expr
	if clause.On != nil {
		condition, err := a.binder("ON", columns).condition(clause.On, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")
		if err != nil {
			return nil, err
		}
		on = append(on, logical.Substitute(condition, logical.DefinitionsOf(items)))
	}
	counts := append(d.having, on...) // whether the row that the join has found is one of the result
	if d.empty != nil {
		j.join(logical.LeftJoin, d.rows, d.conditions)
	} else if counts = nil; clause.Kind == unresolved.InnerJoin {
		j.join(logical.InnerJoin, d.rows, append(d.conditions, on...))
	} else {
		j.join(logical.LeftJoin, d.rows, append(d.conditions, on...))
		counts = []*expr.Expr{d.found()}
	}
	if clause.Kind == unresolved.InnerJoin {
		j.left = logical.Filtered(j.left, counts)
	} else if counts != nil {
		for i, item := range items {
			items[i].Expr = logical.Called("if", expr.And(counts), item.Expr, expr.Literal(item.Type, nil))
		}
	}
	for i := range items { // the subquery's own ids are still defined below, and an id has one definition
		items[i].ID = expr.NewColumnID()
		columns[len(left.columns)+i].id = items[i].ID
	}
	node := logical.NewProject(j.left, append(logical.Passed(left.Node.Columns()), items...))
	return newRelation(node, columns, nil), checkSize(node)
}
