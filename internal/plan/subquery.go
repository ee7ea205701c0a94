package plan

import (
	"slices"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// subquery is a static query whose rows an expression needs. It is the Value of an expr.Placeholder, and not
// a column, because a column would repeat all of its rows for each row of the outer query.
type subquery struct{ query Node }

// The names of the placeholders.
const (
	scalarSubquery = "scalar_subquery"
	existsSubquery = "exists_subquery"
	inSubquery     = "in_subquery" // its arguments are the values that it looks for
)

func subqueryOf(e *expr.Expr) *subquery {
	s, _ := e.Value.(*subquery)
	return s
}

func (b binder) subquery(node *sql.Subquery) (*expr.Expr, error) {
	e, err := b.newSubquery(node)
	if err != nil {
		return nil, err
	}
	if b.placeholders[node] == nil {
		b.placeholders[node] = e.Value
	}
	e.Value = b.placeholders[node]
	return e, nil
}

func (b binder) newSubquery(node *sql.Subquery) (*expr.Expr, error) {
	if b.subqueries[node] == nil {
		b.subqueries[node] = sync.OnceValues(func() (*Relation, error) { return b.innerQuery(node) })
	}
	r, err := b.subqueries[node]()
	switch {
	case err != nil:
		return nil, err
	case node.Exists:
		return b.placeholder(existsSubquery, types.Boolean, nil, r.Node)
	case node.In != nil:
		return b.inSubquery(node.In, r)
	case len(r.columns) != 1:
		return nil, fault.Script("INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
			"a subquery that is used as a value needs one column, not %d", len(r.columns))
	default:
		return b.placeholder(scalarSubquery, r.columns[0].typ, nil, r.Node)
	}
}

func (b binder) innerQuery(node *sql.Subquery) (*Relation, error) {
	inner := b.Analyzer
	inner.outer = slices.Concat(b.params, b.scopes, b.outer)
	return inner.Analyze(node.Query)
}

func (b binder) inSubquery(sought sql.Expr, r *Relation) (*expr.Expr, error) {
	nodes := []sql.Expr{sought}
	if tuple, ok := sought.(*sql.Call); ok && tuple.Name == "struct" &&
		(len(r.columns) != 1 || r.columns[0].typ.Kind != types.KindStruct) {
		nodes = tuple.Args
	}
	values, err := tryMapped(nodes, b.bind)
	if err != nil {
		return nil, err
	}
	if len(values) != len(r.columns) || len(values) == 0 {
		return nil, fault.Script("DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH",
			"IN has %d values on its left, but its subquery has %d columns", len(values), len(r.columns))
	}
	common := make([]*types.Type, len(values))
	for i, value := range values {
		var ok bool
		if common[i], ok = expr.CommonType(value.Type, r.columns[i].typ); !ok || !common[i].IsOrdered() {
			return nil, fault.Script("DATATYPE_MISMATCH.IN_SUBQUERY_DATA_TYPE_MISMATCH", "IN cannot compare %s with %s",
				value.Type.SQL(), r.columns[i].typ.SQL())
		}
		if values[i], err = b.Env.Cast(value, common[i]); err != nil {
			return nil, err
		}
	}
	query, err := b.widen(r.Node, common)
	if err != nil {
		return nil, err
	}
	return b.placeholder(inSubquery, types.Boolean, values, query)
}

// neverUnknown makes a select item `x [NOT] IN (query)` false in place of NULL, as it is in Spark.
func neverUnknown(item sql.Expr) sql.Expr {
	tested := item
	if not, ok := item.(*sql.Call); ok && not.Name == "not" && len(not.Args) == 1 {
		tested = not.Args[0]
	}
	if in, ok := tested.(*sql.Subquery); ok && in.In != nil {
		return &sql.Call{At: in.At, Name: "<=>", Args: []sql.Expr{item, &sql.Constant{Type: types.Boolean, Value: true}}}
	}
	return item
}

// InlineSubqueries returns n with the answer of each scalar, IN and EXISTS subquery built into the expression that
// asks it. A plan can only run after this. Each subquery goes to run once, as an optimized static plan that has
// no subqueries left, and run returns all of its rows in a batch that it will not reuse.
func InlineSubqueries(n Node, run func(Node) (*vec.Batch, error)) (Node, error) {
	in := &inliner{run: run, answers: map[*subquery]*vec.Batch{}}
	n = in.node(n)
	return n, in.err
}

type inliner struct {
	run     func(Node) (*vec.Batch, error)
	answers map[*subquery]*vec.Batch
	err     error
}

func (in *inliner) node(n Node) Node {
	switch n = rewriteInputs(n, in.node); n := n.(type) {
	case *Filter:
		n.written = n.Condition
	case *Join:
		n.written = n.Condition
	}
	return withExprs(n, in.expr)
}

func (in *inliner) expr(e *expr.Expr) *expr.Expr {
	return e.Replace(func(node *expr.Expr) *expr.Expr {
		s := subqueryOf(node)
		if s == nil {
			return nil
		}
		switch rows := in.answer(s); {
		case in.err != nil:
			return node
		case node.Name == existsSubquery:
			return expr.Literal(types.Boolean, rows.Len > 0)
		case node.Name == inSubquery:
			return expr.InRows(mapped(node.Args, in.expr), rows)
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

func (in *inliner) answer(s *subquery) *vec.Batch {
	if in.answers[s] == nil && in.err == nil {
		if query := in.node(Optimize(s.query)); in.err == nil {
			in.answers[s], in.err = in.run(query)
		}
	}
	return in.answers[s]
}
