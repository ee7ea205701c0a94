package analyzer

import (
	"fmt"
	"slices"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

func (b binder) subquery(node *unresolved.Subquery) (*expr.Expr, error) {
	e, err := b.newSubquery(node)
	if err != nil {
		return nil, err
	}
	key := b.identity(node, e)
	if b.placeholders[key] == nil {
		b.placeholders[key] = e.Value
	}
	e.Value = b.placeholders[key]
	return e, nil
}

// identity is equal for subqueries that are spelt alike, read the same outer columns and draw nothing at random.
func (b binder) identity(node *unresolved.Subquery, placeholder *expr.Expr) any {
	draws := func(n logical.Node) bool { return slices.ContainsFunc(logical.ExprsOf(n), (*expr.Expr).IsRandom) }
	if r, _ := b.subqueries[node](); node.Spelling == "" || logical.ContainsWithSubqueries(r.Node, draws) {
		return node
	}
	key := node.Spelling + placeholder.Name
	for _, arg := range placeholder.Args {
		key += fmt.Sprint(" ", arg.Column, arg.Type)
	}
	return key
}

func (b binder) newSubquery(node *unresolved.Subquery) (*expr.Expr, error) {
	if b.subqueries[node] == nil {
		b.subqueries[node] = sync.OnceValues(func() (*Relation, error) { return b.innerQuery(node) })
	}
	r, err := b.subqueries[node]()
	switch {
	case err != nil:
		return nil, err
	case node.Exists:
		return b.placeholder(logical.ExistsSubquery, types.Boolean, nil, r.Node)
	case node.In != nil:
		return b.inSubquery(node.In, r)
	case len(r.columns) != 1:
		return nil, fault.Script("INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
			"a subquery that is used as a value needs one column, not %d", len(r.columns))
	default:
		return b.placeholder(logical.ScalarSubquery, r.columns[0].typ, nil, r.Node)
	}
}

func (b binder) innerQuery(node *unresolved.Subquery) (*Relation, error) {
	inner := b.Analyzer
	inner.outer = slices.Concat(b.params, b.scopes, b.outer)
	if inner.having = nil; b.clause == "HAVING" {
		inner.having = &b
	}
	return inner.Analyze(node.Query)
}

func (b binder) inSubquery(sought unresolved.Expr, r *Relation) (*expr.Expr, error) {
	nodes := []unresolved.Expr{sought}
	if tuple, ok := sought.(*unresolved.Call); ok && tuple.Name == "struct" &&
		(len(r.columns) != 1 || r.columns[0].typ.Kind != types.KindStruct) {
		nodes = tuple.Args
	}
	values, err := each.Try(nodes, b.bind)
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
	return b.placeholder(logical.InSubquery, types.Boolean, values, query)
}

// neverUnknown makes a select item `x [NOT] IN (query)` false in place of NULL, as it is in Spark.
func neverUnknown(item unresolved.Expr) unresolved.Expr {
	tested := item
	if not, ok := item.(*unresolved.Call); ok && not.Name == "not" && len(not.Args) == 1 {
		tested = not.Args[0]
	}
	if in, ok := tested.(*unresolved.Subquery); ok && in.In != nil {
		return &unresolved.Call{At: in.At, Name: "<=>", Args: []unresolved.Expr{item, &unresolved.Constant{Type: types.Boolean, Value: true}}}
	}
	return item
}
