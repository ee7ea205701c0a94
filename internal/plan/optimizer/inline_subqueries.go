package optimizer

import (
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// InlineSubqueries returns n with the answer of each scalar, IN and EXISTS subquery built into the expression that
// asks it. A plan can only run after this. Each subquery goes to run once, as an optimized static plan that has
// no subqueries left, and run returns all of its rows in a batch that it will not reuse.
func InlineSubqueries(n logical.Node, run func(logical.Node) (*vec.Batch, error)) (logical.Node, error) {
	in := &inliner{run: run, answers: map[*logical.Subquery]*vec.Batch{}}
	n = in.node(n)
	return n, in.err
}

type inliner struct {
	run     func(logical.Node) (*vec.Batch, error)
	answers map[*logical.Subquery]*vec.Batch
	err     error
}

func (in *inliner) node(n logical.Node) logical.Node {
	if limit, ok := n.(*logical.Limit); ok && limit.Count >= 0 {
		n = n.WithInputs([]logical.Node{in.recursionUnder(limit.Input, limit.Offset+limit.Count)})
	} else if recursionIn(n) != nil {
		n = in.recursionUnder(n, allRows)
	}
	switch n = logical.RewriteInputs(n, in.node); n := n.(type) {
	case *logical.Filter:
		n.Written = n.Condition
	case *logical.Join:
		n.Written = n.Condition
	}
	return n.WithExprs(in.expr)
}

func (in *inliner) expr(e *expr.Expr) *expr.Expr {
	return e.Replace(func(node *expr.Expr) *expr.Expr {
		s := logical.SubqueryOf(node)
		if s == nil {
			return nil
		}
		switch rows := in.answer(s); {
		case in.err != nil:
			return node
		case node.Name == logical.ExistsSubquery:
			return expr.Literal(types.Boolean, rows.Len > 0)
		case node.Name == logical.InSubquery:
			return expr.InRows(each.Map(node.Args, in.expr), rows)
		case rows.Len == 0:
			return expr.Literal(node.Type, nil)
		case rows.Len == 1:
			return expr.Literal(node.Type, rows.Columns[0].Get(0))
		}
		in.err = fault.Data("SCALAR_SUBQUERY_TOO_MANY_ROWS", "a subquery that is used as a value has more than one row").
			At(node.Pos).WithHint("Aggregate its rows, or add ORDER BY and LIMIT 1.")
		return node
	})
}

func (in *inliner) answer(s *logical.Subquery) *vec.Batch {
	if in.answers[s] == nil && in.err == nil {
		in.answers[s] = in.rowsOf(s.Query)
	}
	return in.answers[s]
}

func (in *inliner) rowsOf(query logical.Node) (rows *vec.Batch) {
	if query = in.node(Optimize(query)); in.err == nil {
		rows, in.err = in.run(query)
	}
	return rows
}
