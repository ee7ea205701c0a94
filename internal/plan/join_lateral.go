package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// joinLateral joins each row of left to the rows of a subquery that reads it.
func (a Analyzer) joinLateral(left, right *Relation, clause *sql.Join) (*Relation, error) {
	if clause.Kind != sql.InnerJoin && clause.Kind != sql.LeftJoin || clause.Natural || clause.Using != nil {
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
	items := passed(right.Node.Columns())
	for i := range items {
		items[i].Expr = d.values[i]
	}
	var on []*expr.Expr
	if clause.On != nil {
		condition, err := a.binder("ON", columns).condition(clause.On, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")
		if err != nil {
			return nil, err
		}
		on = append(on, substitute(condition, definitionsOf(items)))
	}
	counts := append(d.having, on...) // whether the row that the join has found is one of the result
	if d.empty != nil {
		j.join(LeftJoin, d.rows, d.conditions)
	} else if counts = nil; clause.Kind == sql.InnerJoin {
		j.join(InnerJoin, d.rows, append(d.conditions, on...))
	} else {
		j.join(LeftJoin, d.rows, append(d.conditions, on...))
		counts = []*expr.Expr{d.found()}
	}
	if clause.Kind == sql.InnerJoin {
		j.left = filtered(j.left, counts)
	} else if counts != nil {
		for i, item := range items {
			items[i].Expr = called("if", expr.And(counts), item.Expr, expr.Literal(item.Type, nil))
		}
	}
	node := project(j.left, append(passed(left.Node.Columns()), items...))
	return newRelation(node, columns, nil), checkSize(node)
}
