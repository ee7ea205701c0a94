package analyzer

import (
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// ordering is a bound ORDER BY. Its keys get their columns when it is put on a plan.
type ordering struct {
	values []*expr.Expr
	keys   []logical.SortKey
}

// orderBy sorts r, also by columns that its last projections dropped.
func (a Analyzer) orderBy(r *Relation, items []unresolved.SortItem) (*Relation, error) {
	order, err := a.binder("ORDER BY", r.columns, r.hidden).ordering(items, r.columns)
	if err != nil {
		return nil, err
	}
	return r.over(order.sort(r.wide)), nil
}

func (b binder) ordering(items []unresolved.SortItem, outputs scope) (ordering, error) {
	var order ordering
	for _, item := range items {
		values, err := b.sortValues(item.Value, outputs, len(items) == 1)
		if err != nil {
			return order, err
		}
		for _, value := range values {
			if !value.Type.IsOrdered() {
				return order, mistake(item.Value.Position(), "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE",
					"%s is %s, which has no order", logical.NameOf(value), value.Type.SQL())
			}
			order.values = append(order.values, value)
			order.keys = append(order.keys, logical.SortKey{Descending: item.Descending, NullsFirst: item.NullsFirst})
		}
	}
	return order, nil
}

func (b binder) sortValues(node unresolved.Expr, outputs scope, alone bool) ([]*expr.Expr, error) {
	if n, ok := ordinal(node); ok {
		if n < 1 || n > len(outputs) {
			return nil, mistake(node.Position(), "ORDER_BY_POS_OUT_OF_RANGE",
				"ORDER BY %d is not in the select list, whose items are 1 to %d", n, len(outputs))
		}
		return []*expr.Expr{outputs[n-1].ref()}, nil
	}
	if name, ok := node.(*unresolved.Name); ok && alone && strings.EqualFold(strings.Join(name.Parts, "."), "all") {
		if column, _, _ := b.find(name); column == nil {
			return each.Map(outputs, scoped.ref), nil
		}
	}
	value, err := b.afterGrouping(node)
	return []*expr.Expr{value}, err
}

// ordinal returns the place that a plain integer in GROUP BY or ORDER BY stands for.
func ordinal(node unresolved.Expr) (int, bool) {
	constant, ok := node.(*unresolved.Constant)
	if !ok || constant.Type.Kind != types.KindInt || constant.Pos == (fault.Pos{}) { // a constant from Go is a value
		return 0, false
	}
	n, ok := constant.Value.(int32)
	return int(n), ok
}

func (o ordering) sort(input logical.Node) logical.Node {
	if len(o.keys) == 0 {
		return input
	}
	input, ids := logical.Materialize(input, o.values)
	for i, id := range ids {
		o.keys[i].Column = id
	}
	return &logical.Sort{Input: input, Keys: o.keys}
}
