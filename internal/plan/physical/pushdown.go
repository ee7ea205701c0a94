package physical

import (
	"reflect"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// Pushdown is what a source may leave out. The plan keeps the steps that it comes from.
type Pushdown struct {
	Filters []connector.Filter
	Limit   int64
}

// Common returns what may be left out for two readers of one source.
func (p Pushdown) Common(other Pushdown) (both Pushdown) {
	for _, filter := range p.Filters {
		if slices.ContainsFunc(other.Filters, func(f connector.Filter) bool { return reflect.DeepEqual(f, filter) }) {
			both.Filters = append(both.Filters, filter)
		}
	}
	if p.Limit > 0 && other.Limit > 0 {
		both.Limit = max(p.Limit, other.Limit)
	}
	return both
}

// PushdownInto returns what the steps above a scan of an optimized plan let its source leave out.
// A table with dead letters is read whole, so that none of its bad records goes missing.
func PushdownInto(scan *logical.Scan, root logical.Node) (common Pushdown) {
	info, found := scan.Table.Info, false
	if scan.Table.DeadLetter != nil || !info.TakesFilters && !info.TakesLimit {
		return common
	}
	var walk func(n logical.Node, above Pushdown)
	walk = func(n logical.Node, above Pushdown) {
		var below Pushdown
		switch n := n.(type) {
		case *logical.Scan:
			if n == scan && found {
				common = common.Common(above)
			} else if n == scan {
				common, found = above, true
			}
		case *logical.Filter:
			if info.TakesFilters && n.Input == logical.Node(scan) {
				below.Filters = filtersOn(scan, n.Condition)
			}
		case *logical.Limit:
			if rows := n.Offset + n.Count; info.TakesLimit && n.Count > 0 && rows > 0 {
				below.Limit = rows
			}
		case *logical.Project:
			below.Limit = above.Limit
		}
		for _, input := range n.Inputs() {
			walk(input, below)
		}
	}
	walk(root, Pushdown{})
	return common
}

// filterOps has each test as it is written, and with its sides swapped.
var filterOps = map[string][2]connector.FilterOp{
	"=": {connector.Equal, connector.Equal}, "!=": {connector.NotEqual, connector.NotEqual},
	"<": {connector.Less, connector.Greater}, "<=": {connector.LessOrEqual, connector.GreaterOrEqual},
	">": {connector.Greater, connector.Less}, ">=": {connector.GreaterOrEqual, connector.LessOrEqual},
	"in": {connector.In}, "isnull": {connector.IsNull}, "isnotnull": {connector.IsNotNull},
}

// filtersOn returns the parts of a condition that test one of a scan's fields against constants of its own type.
func filtersOn(scan *logical.Scan, condition *expr.Expr) (filters []connector.Filter) {
	for _, test := range condition.Conjuncts() {
		ops, known := filterOps[test.Name]
		if !known || test.Op != expr.OpCall {
			continue
		}
		op, column, constants := ops[0], test.Args[0], test.Args[1:]
		if column.Op != expr.OpColumn && ops[1] != "" {
			op, column, constants = ops[1], test.Args[1], test.Args[:1]
		}
		place := logical.IndexOf(scan.Output[:len(scan.Fields)], column.Column)
		if column.Op != expr.OpColumn || place < 0 || column.Type.IsNested() || column.Type.Kind == types.KindVariant ||
			slices.ContainsFunc(constants, func(c *expr.Expr) bool { return c.Op != expr.OpLiteral || c.Value == nil || !c.Type.Equal(column.Type) }) {
			continue
		}
		filter := connector.Filter{Column: scan.Fields[place], Op: op}
		for _, constant := range constants {
			filter.Values = append(filter.Values, constant.Value)
		}
		filters = append(filters, filter)
	}
	return filters
}
