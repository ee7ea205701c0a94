package analyzer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// domain is the distinct values of the outer columns that a part of a subquery reads. Where no condition can be
// lifted out of that part, it is computed for all those values at once, with the value as a key of each row.
// The method is Neumann and Kemper's unnesting.
type domain struct {
	outer logical.ColumnSet
	refs  []*expr.Expr
}

// keyedRows is a plan with the columns that say to which value of a domain each row belongs.
type keyedRows struct {
	node logical.Node
	keys []logical.Column
}

// liftByDomain is lift for any plan.
func liftByDomain(n logical.Node, outer logical.ColumnSet) (logical.Node, []*expr.Expr, error) {
	d := domain{outer, outerColumns(n)}
	for _, column := range d.refs {
		if column.Type.Contains(types.KindMap) || column.Type.Contains(types.KindVariant) {
			return nil, nil, unliftable(column, "in this place, where it is "+column.Type.SQL()+",")
		}
	}
	rows, err := d.push(n)
	if err != nil {
		return nil, nil, err
	}
	return rows.node, rows.matching(d.refs), checkSize(rows.node)
}

func (r keyedRows) refs() []*expr.Expr { return each.Map(r.keys, logical.Column.Ref) }

func (r keyedRows) matching(values []*expr.Expr) (equal []*expr.Expr) {
	for i, key := range r.keys {
		equal = append(equal, logical.Called("<=>", values[i], key.Ref()))
	}
	return equal
}

func namedCopies(values []*expr.Expr) []logical.Named {
	return each.Map(values, func(e *expr.Expr) logical.Named { return logical.NewNamed(e.Name, e) })
}

func (d domain) values() keyedRows {
	all := &logical.Project{Input: outerRows, Items: namedCopies(d.refs)}
	return keyedRows{&logical.Aggregate{Input: all, Keys: logical.Passed(all.Columns())}, all.Columns()}
}

// reading returns n with its own expressions over the keys in place of the outer columns.
func (d domain) reading(n logical.Node, keys []logical.Column) logical.Node {
	definitions := map[expr.ColumnID]*expr.Expr{}
	for i, column := range d.refs {
		definitions[column.Column] = keys[i].Ref()
	}
	return n.WithExprs(func(e *expr.Expr) *expr.Expr { return logical.Substitute(e, definitions) })
}

// push returns the rows that n has for each value of the domain.
func (d domain) push(n logical.Node) (keyedRows, error) {
	if !readsAny(n, d.outer) {
		values := d.values()
		return keyedRows{&logical.Join{Kind: logical.InnerJoin, Left: n, Right: values.node}, values.keys}, nil
	}
	switch n := n.(type) {
	case *logical.Union:
		return d.pushUnion(n)
	case *logical.Join:
		return d.pushJoin(n)
	case *logical.Limit:
		return d.pushLimit(n)
	case *logical.Aggregate:
		return d.pushAggregate(n)
	}
	input, err := d.push(n.Inputs()[0])
	if err != nil {
		return input, err
	}
	keys, ids := input.keys, logical.IDs(input.keys)
	above := d.reading(n.WithInputs([]logical.Node{input.node}), keys) // a copy
	switch above := above.(type) {
	case *logical.Filter, *logical.Sort, *logical.Window:
	case *logical.Project:
		above.Items = slices.Concat(above.Items, logical.Passed(keys))
	case *logical.Over:
		above.Partition = slices.Concat(above.Partition, ids)
	case *logical.Generate:
		above.Keep = slices.Concat(above.Keep, ids)
	case *logical.Deduplicate:
		above.Keys = slices.Concat(above.Keys, ids)
	case *logical.Expand:
		keys = logical.ColumnsOf(namedCopies(input.refs()))
		above.Output = slices.Concat(above.Output, keys)
		above.Projections = each.Map(above.Projections, func(row []*expr.Expr) []*expr.Expr { return slices.Concat(row, input.refs()) })
	default:
		return input, unliftable(d.refs[0], "below a watermark, a lookup or a group-state function")
	}
	return keyedRows{above, keys}, nil
}

func (d domain) pushUnion(n *logical.Union) (keyedRows, error) {
	keys := logical.ColumnsOf(namedCopies(d.refs))
	branches, err := each.Try(n.Branches, func(branch logical.Node) (logical.Node, error) {
		rows, err := d.push(branch)
		if err != nil {
			return nil, err
		}
		return logical.Narrow(rows.node, slices.Concat(branch.Columns(), rows.keys)), nil
	})
	return keyedRows{&logical.Union{Branches: branches, Output: slices.Concat(n.Output, keys)}, keys}, err
}

// pushJoin gives the keys to each side that reads the outer columns, or whose rows are kept without a match.
func (d domain) pushJoin(n *logical.Join) (keyedRows, error) {
	if n.Temporal != nil {
		return keyedRows{}, unliftable(d.refs[0], "in a join FOR SYSTEM_TIME AS OF")
	}
	right := readsAny(n.Right, d.outer) || n.Kind.KeepsUnmatched(logical.Right)
	left := !right || readsAny(n.Left, d.outer) || n.Kind != logical.InnerJoin && n.Kind != logical.RightJoin
	sides := [2]keyedRows{{node: n.Left}, {node: n.Right}}
	for side, keyed := range []bool{left, right} {
		if keyed {
			var err error
			if sides[side], err = d.push(sides[side].node); err != nil {
				return keyedRows{}, err
			}
		}
	}
	l, r := sides[logical.Left], sides[logical.Right]
	keys := l.keys
	if !left || n.Kind == logical.RightJoin {
		keys = r.keys
	}
	join := d.reading(n.WithInputs([]logical.Node{l.node, r.node}), keys).(*logical.Join)
	if left && right {
		join.Condition = logical.AllOf(append(r.matching(l.refs()), join.Conjuncts()...))
	}
	if n.Kind != logical.FullJoin {
		return keyedRows{join, keys}, nil
	}
	var either []logical.Named
	for i, key := range l.keys {
		either = append(either, logical.NewNamed(key.Name, logical.Called("coalesce", key.Ref(), r.keys[i].Ref())))
	}
	return keyedRows{logical.Extend(join, either), logical.ColumnsOf(either)}, nil
}

func (d domain) pushLimit(n *logical.Limit) (keyedRows, error) {
	if above, ok := n.Input.(*logical.Project); ok && logical.SortUnder(n) != nil {
		return d.push(above.WithInputs([]logical.Node{n.WithInputs(above.Inputs())}))
	}
	input, order := unsorted(n.Input)
	rows, err := d.push(input)
	if err == nil {
		rows.node = firstRows(n, rows.node, rows.keys, order)
	}
	return rows, err
}

func (d domain) pushAggregate(n *logical.Aggregate) (keyedRows, error) {
	for _, call := range n.Calls {
		// SQL gives such a call to the outer query.
		if column := d.outer.FirstReadBy(call.Call.Args); column != nil && !slices.ContainsFunc(call.Call.Args, func(e *expr.Expr) bool { return !d.outer.Covers(e) }) {
			return keyedRows{}, unliftable(column, "in an aggregate that reads nothing else")
		}
	}
	rows, err := d.push(n.Input)
	if err != nil {
		return rows, err
	}
	grouped := d.reading(n.WithInputs([]logical.Node{rows.node}), rows.keys).(*logical.Aggregate)
	if grouped.Keys = slices.Concat(grouped.Keys, logical.Passed(rows.keys)); len(n.Keys) > 0 {
		return keyedRows{grouped, rows.keys}, nil
	}
	// A total has a row also for a value that has no input.
	empty, err := emptyResults(n)
	if err != nil {
		return rows, err
	}
	values, items := d.values(), logical.Passed(n.Columns())
	for i := range grouped.Calls {
		grouped.Calls[i].ID = expr.NewColumnID()
	}
	marked, found := logical.Added(grouped, "found", alwaysTrue)
	for i, call := range grouped.Calls {
		items[i].Expr = logical.Called("if", found.Ref(), call.Ref(), empty[items[i].ID])
	}
	join := &logical.Join{Kind: logical.LeftJoin, Left: values.node, Right: marked, Condition: logical.AllOf(rows.matching(values.refs()))}
	return keyedRows{logical.NewProject(join, append(items, logical.Passed(values.keys)...)), values.keys}, nil
}
