package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// decorrelated is a subquery as the right side of a join. Only its expressions read the query around it.
type decorrelated struct {
	rows       Node
	conditions []*expr.Expr // of the join
	values     []*expr.Expr // the subquery's columns

	// An aggregate with no keys has a row even where the join finds none. Its calls then have the values of empty,
	// which is otherwise nil. The row counts only if it satisfies having.
	empty  map[expr.ColumnID]*expr.Expr
	having []*expr.Expr
}

// outerColumns returns a reference to each column that n reads of the queries around it.
func outerColumns(n Node) (outer []*expr.Expr) {
	contains(n, func(n Node) bool {
		known := idSet{}
		for _, input := range n.Inputs() {
			for _, column := range input.Columns() {
				known[column.ID] = true
			}
		}
		for _, e := range exprsOf(n) {
			for _, id := range e.Columns() {
				if ref := (idSet{id: true}).firstRead(e); !known[id] && !slices.ContainsFunc(outer, ref.Equal) {
					outer = append(outer, ref)
				}
			}
		}
		return false
	})
	return outer
}

func readsAny(n Node, columns idSet) bool {
	return contains(n, func(n Node) bool { return columns.firstReadBy(exprsOf(n)) != nil })
}

// decorrelate takes the steps at the top of a subquery off as expressions, and lifts the conditions below them.
func decorrelate(n Node, outer idSet, onlyExistence bool) (*decorrelated, error) {
	d := &decorrelated{rows: n}
	if !onlyExistence {
		d.values = mapped(n.Columns(), Column.Ref)
	}
	for d.peel(onlyExistence) {
	}
	var err error
	total, ok := d.rows.(*Aggregate)
	if !ok || len(total.Keys) > 0 {
		var lifted []*expr.Expr
		d.rows, lifted, err = lift(d.rows, outer)
		d.conditions = append(lifted, d.conditions...)
		return d, err
	}
	d.having, d.empty = d.conditions, map[expr.ColumnID]*expr.Expr{}
	for _, call := range total.Calls {
		accumulator, result := call.Call.New(), vec.New(call.Type)
		accumulator.Grow(1)
		if err := accumulator.Result(result, []uint32{0}); err != nil {
			return nil, err
		}
		d.empty[call.ID] = expr.Literal(call.Type, result.Get(0))
	}
	d.rows, d.conditions, err = liftOverAggregate(total, outer)
	return d, err
}

// peel takes one step off the top of the rows, if it can.
func (d *decorrelated) peel(onlyExistence bool) bool {
	switch n := d.rows.(type) {
	case *Project:
		if hasRandomItem(n) || slices.ContainsFunc(slices.Concat(d.values, d.conditions), isLarge) {
			return false
		}
		d.substitute(definitionsOf(n.Items))
	case *Filter:
		d.conditions = append(n.Condition.Conjuncts(), d.conditions...)
	case *Limit:
		if !onlyExistence || d.conditions != nil || n.Offset > 0 || n.Count == 0 {
			return false
		}
	case *Sort:
	default:
		return false
	}
	d.rows = d.rows.Inputs()[0]
	return true
}

func (d *decorrelated) substitute(definitions map[expr.ColumnID]*expr.Expr) {
	for _, list := range []*[]*expr.Expr{&d.conditions, &d.values, &d.having} {
		if *list != nil {
			*list = mapped(*list, func(e *expr.Expr) *expr.Expr { return substitute(e, definitions) })
		}
	}
}

func unliftable(column *expr.Expr, where string) error {
	return unsupported(column.Pos, "a subquery that reads "+quoted(column.Name)+" of the query around it "+where).
		WithHint("Write it as a join.")
}

// lift returns n without its conditions that read outer columns, and those. It has the columns that they need.
func lift(n Node, outer idSet) (Node, []*expr.Expr, error) {
	if !readsAny(n, outer) {
		return n, nil, nil
	}
	switch n := n.(type) {
	case *Filter:
		input, lifted, err := lift(n.Input, outer)
		own, more := partition(n.Condition.Conjuncts(), outer)
		return filtered(input, own), append(lifted, more...), err
	case *Join:
		return liftOverJoin(n, outer)
	case *Aggregate:
		if len(n.Keys) > 0 {
			return liftOverAggregate(n, outer)
		}
	case *Project:
		if column := outer.firstReadBy(exprsOf(n)); column != nil {
			return nil, nil, unliftable(column, "in an inner select list")
		}
		input, lifted, err := lift(n.Input, outer)
		if err != nil {
			return nil, nil, err
		}
		more := slices.DeleteFunc(slices.Clone(input.Columns()), func(c Column) bool {
			return IndexOf(n.Columns(), c.ID) >= 0 || (idSet{c.ID: true}).firstReadBy(lifted) == nil
		})
		return &Project{Input: input, Items: slices.Concat(n.Items, passed(more))}, lifted, nil
	}
	return nil, nil, unliftable(outerColumns(n)[0], "under LIMIT, UNION, a generator or an inner total")
}

// partition splits conditions into those that read no outer column and those that do.
func partition(conditions []*expr.Expr, outer idSet) (own, correlated []*expr.Expr) {
	for _, e := range conditions {
		if outer.firstRead(e) == nil {
			own = append(own, e)
		} else {
			correlated = append(correlated, e)
		}
	}
	return own, correlated
}

func liftOverJoin(n *Join, outer idSet) (Node, []*expr.Expr, error) {
	own, lifted := partition(n.conjuncts(), outer)
	if lifted != nil && n.Kind != InnerJoin {
		return nil, nil, unliftable(outer.firstReadBy(lifted), "in an outer join or a further subquery")
	}
	inputs := n.Inputs()
	for side, input := range inputs {
		if readsAny(input, outer) && (n.pads(side) || side == rightSide && !n.Kind.Pairs()) {
			return nil, nil, unliftable(outerColumns(input)[0], "in an outer join or a further subquery")
		}
		input, more, err := lift(input, outer)
		if err != nil {
			return nil, nil, err
		}
		inputs[side], lifted = input, append(more, lifted...)
	}
	return edited(n, func(n *Join) { n.Left, n.Right, n.Condition = inputs[leftSide], inputs[rightSide], allOf(own) }), lifted, nil
}

// liftOverAggregate groups also by what the lifted conditions equate with outer columns.
func liftOverAggregate(n *Aggregate, outer idSet) (Node, []*expr.Expr, error) {
	if column := outer.firstReadBy(exprsOf(n)); column != nil {
		return nil, nil, unliftable(column, "in an aggregate")
	}
	input, lifted, err := lift(n.Input, outer)
	if err != nil {
		return nil, nil, err
	}
	grouped, columns := edited(n, func(n *Aggregate) { n.Input = input }), sides{outer, setOf(IDs(input.Columns()))}
	for i, e := range lifted {
		if outer.covers(e) {
			continue
		}
		operands, ok := columns.equated(e)
		if !ok {
			return nil, nil, unliftable(outer.firstRead(e), "below an aggregate, other than in an equality,")
		}
		key := named(nameOf(operands[rightSide]), operands[rightSide])
		grouped.Keys = append(slices.Clip(grouped.Keys), key)
		lifted[i] = called(e.Name, operands[leftSide], key.Ref())
	}
	return grouped, lifted, nil
}
