package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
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
	case *Sort: // with no LIMIT it means nothing here
		return lift(n.Input, outer)
	case *Join:
		return liftOverJoin(n, outer)
	case *Limit:
		return liftOverLimit(n, outer)
	case *Aggregate:
		if len(n.Keys) > 0 {
			return liftOverAggregate(n, outer)
		}
	case *Project:
		return liftOverProject(n, outer)
	}
	return nil, nil, unliftable(outerColumns(n)[0], "under UNION, OVER, a generator or an inner total")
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

// liftOverProject passes on what the lifted conditions read under new ids, since two uses of a view share their own.
func liftOverProject(n *Project, outer idSet) (Node, []*expr.Expr, error) {
	if column := outer.firstReadBy(exprsOf(n)); column != nil {
		return nil, nil, unliftable(column, "in an inner select list")
	}
	input, lifted, err := lift(n.Input, outer)
	if err != nil {
		return nil, nil, err
	}
	items, copies := slices.Clip(n.Items), map[expr.ColumnID]*expr.Expr{}
	for _, column := range input.Columns() {
		if (idSet{column.ID: true}).firstReadBy(lifted) != nil {
			items = append(items, named(column.Name, column.Ref()))
			copies[column.ID] = items[len(items)-1].Ref()
		}
	}
	return project(input, items), mapped(lifted, func(e *expr.Expr) *expr.Expr { return substitute(e, copies) }), nil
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

func liftOverAggregate(n *Aggregate, outer idSet) (Node, []*expr.Expr, error) {
	if column := outer.firstReadBy(exprsOf(n)); column != nil {
		return nil, nil, unliftable(column, "in an aggregate")
	}
	input, keys, lifted, err := liftByKeys(n.Input, outer)
	return edited(n, func(n *Aggregate) { n.Input, n.Keys = input, slices.Concat(n.Keys, passed(keys)) }), lifted, err
}

// liftOverLimit keeps the first rows for each outer row, by numbering them.
func liftOverLimit(n *Limit, outer idSet) (Node, []*expr.Expr, error) {
	number := OverCall{Column: newColumn("row_number", types.Int), Function: "row_number"}
	over := &Over{Input: n.Input, Calls: []OverCall{number}}
	if sort, ok := n.Input.(*Sort); ok {
		over.Input, over.Order = sort.Input, sort.Keys
	}
	input, keys, lifted, err := liftByKeys(over.Input, outer)
	over.Input, over.Partition = input, IDs(keys)
	kept := []*expr.Expr{called(">", number.Ref(), expr.Literal(types.BigInt, n.Offset))}
	if n.Count >= 0 {
		kept = append(kept, called("<=", number.Ref(), expr.Literal(types.BigInt, n.Offset+n.Count)))
	}
	return filtered(over, kept), lifted, err
}

// liftByKeys is lift with conditions that only equate outer columns with keys, which are new columns.
// So the rows that belong to an outer row are those of one value of the keys.
func liftByKeys(n Node, outer idSet) (_ Node, keys []Column, lifted []*expr.Expr, err error) {
	if n, lifted, err = lift(n, outer); err != nil {
		return nil, nil, nil, err
	}
	columns, equalities := sides{outer, setOf(IDs(n.Columns()))}, slices.Clone(lifted)
	var items []Named
	for i, e := range lifted {
		if outer.covers(e) {
			continue
		}
		operands, ok := columns.equated(e)
		if !ok {
			return joinOuterValues(n, lifted, outer)
		}
		items = append(items, named(nameOf(operands[rightSide]), operands[rightSide]))
		equalities[i] = called(e.Name, operands[leftSide], items[len(items)-1].Ref())
	}
	return extend(n, items), columnsOf(items), equalities, nil
}

// outerRows stands for the rows of the query around a subquery, until the subquery is joined to them.
var outerRows = &Values{}

// joinOuterValues is liftByKeys for any conditions: it joins n to each distinct value of the outer columns.
func joinOuterValues(n Node, conditions []*expr.Expr, outer idSet) (_ Node, keys []Column, lifted []*expr.Expr, err error) {
	condition, definitions := expr.And(conditions), map[expr.ColumnID]*expr.Expr{}
	values := &Project{Input: outerRows}
	for _, id := range condition.Columns() {
		if column := (idSet{id: outer[id]}).firstRead(condition); column != nil {
			if column.Type.Contains(types.KindMap) {
				return nil, nil, nil, unliftable(column, "below an aggregate or LIMIT, where it is a map,")
			}
			item := named(column.Name, column)
			values.Items, definitions[id] = append(values.Items, item), item.Ref()
			lifted = append(lifted, called("<=>", column, item.Ref()))
		}
	}
	distinct := &Aggregate{Input: values, Keys: passed(values.Columns())}
	return &Join{Kind: InnerJoin, Left: distinct, Right: n, Condition: substitute(condition, definitions)}, values.Columns(), lifted, nil
}

// withOuterRows returns n with rows in place of outerRows, whose columns the definitions are over.
func withOuterRows(n, rows Node, definitions map[expr.ColumnID]*expr.Expr) Node {
	if slices.Contains(n.Inputs(), Node(outerRows)) {
		return withExprs(withInputs(n, []Node{rows}), func(e *expr.Expr) *expr.Expr { return substitute(e, definitions) })
	}
	return withInputs(n, mapped(n.Inputs(), func(input Node) Node { return withOuterRows(input, rows, definitions) }))
}
