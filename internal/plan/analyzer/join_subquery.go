package analyzer

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// joinedSubquery is a subquery with no one answer for the whole query: it is correlated, or its rows change.
// It is the Value of a placeholder until its clause is built, and then becomes a join below that clause.
// The placeholder's arguments are the values that IN looks for, and then one for each outer column.
type joinedSubquery struct {
	decorrelated
	outer []expr.ColumnID
}

func isJoinedSubquery(e *expr.Expr) bool {
	_, ok := e.Value.(*joinedSubquery)
	return ok
}

// placeholder returns the expression that stands for a subquery, whose rows are those of query.
func (b binder) placeholder(name string, t *types.Type, sought []*expr.Expr, query logical.Node) (*expr.Expr, error) {
	outer := outerColumns(query)
	changes := logical.IsStreaming(query) || logical.RefreshInterval(query) > 0
	if outer == nil && (!changes || !b.joinsSubqueries && !logical.IsStreaming(query)) {
		switch name {
		case logical.ExistsSubquery:
			query = &logical.Limit{Input: &logical.Project{Input: query}, Count: 1}
		case logical.ScalarSubquery:
			query = &logical.Limit{Input: query, Count: 2}
		}
		return expr.Placeholder(name, t, sought, &logical.Subquery{Query: query}), nil
	}
	if len(b.params) > 0 {
		return nil, unsupported(fault.Pos{}, "a subquery that is correlated or reads a stream, in a lambda,")
	}
	if !b.joinsSubqueries {
		return nil, unsupported(fault.Pos{}, "a subquery that is correlated or reads a stream, in "+b.clause+",").
			WithHint("Move it to WHERE or the select list.")
	}
	ids := each.Map(outer, func(e *expr.Expr) expr.ColumnID { return e.Column })
	d, err := decorrelate(query, logical.SetOf(ids), name == logical.ExistsSubquery)
	if err != nil {
		return nil, err
	}
	return expr.Placeholder(name, t, slices.Concat(sought, outer), &joinedSubquery{*d, ids}), nil
}

// outerName binds a name that is a column of a query around the subquery at hand. It returns nil for any other.
func (b binder) outerName(name *unresolved.Name) (*expr.Expr, error) {
	for _, s := range b.outer {
		if column, _, err := s.resolve(name); column != nil || err != nil {
			return Analyzer{Env: b.Env}.binder(b.clause, s).bind(name)
		}
	}
	return nil, nil
}

// joinSubqueries replaces the joined subqueries in the steps from n down to input, each of which has one input.
func (b binder) joinSubqueries(n, input logical.Node) (logical.Node, error) {
	if n == input || len(b.subqueries) == 0 {
		return n, nil
	}
	below, err := b.joinSubqueries(n.Inputs()[0], input)
	if err != nil {
		return nil, err
	}
	j := &subqueryJoiner{input: below, left: below}
	if filter, ok := n.(*logical.Filter); ok && filter.Condition.Any(isJoinedSubquery) {
		n = j.filter(filter.Condition.Conjuncts())
	} else {
		n = n.WithExprs(j.replace)
		n = n.WithInputs([]logical.Node{j.left})
	}
	return n, checkSize(n)
}

// joinSubqueriesToSides returns n on a condition, each subquery of which is joined first to the side that it reads.
func joinSubqueriesToSides(n *logical.Join, on *expr.Expr) (_ logical.Node, err error) {
	columns, joiners := n.Sides(), [2]subqueryJoiner{{input: n.Left, left: n.Left}, {input: n.Right, left: n.Right}}
	on = on.Replace(func(node *expr.Expr) *expr.Expr {
		switch {
		case !isJoinedSubquery(node):
			return nil
		case columns[logical.Right].FirstRead(node) == nil:
			return joiners[logical.Left].replace(node)
		case columns[logical.Left].FirstRead(node) == nil:
			return joiners[logical.Right].replace(node)
		}
		err = unsupported(node.Pos, "a subquery that reads both sides of a "+string(n.Kind)+" join, in its ON,").
			WithHint("Join its table to one of the sides first.")
		return node
	})
	joined := &logical.Join{Kind: n.Kind, Left: joiners[logical.Left].left, Right: joiners[logical.Right].left, Condition: on}
	return joined, cmp.Or(err, checkSize(joined))
}

// outerAggregate binds a call that reads only columns of the query whose HAVING holds the subquery at hand,
// and so aggregates that query's groups. It returns nil for any other.
func (b binder) outerAggregate(c *unresolved.Call, name string) (*expr.Expr, error) {
	if b.having == nil {
		return nil, nil
	}
	args, err := b.in("an aggregate's argument", b.scopes...).refusing("NESTED_AGGREGATE_FUNCTION").arguments(c, false)
	outer := logical.SetOf(logical.IDs(b.having.block.input.Columns()))
	if err != nil || outer.FirstReadBy(args) == nil || slices.ContainsFunc(args, func(e *expr.Expr) bool { return !outer.Covers(e) }) {
		return nil, nil //nolint:nilerr // binding it as the subquery's own reports the mistake
	}
	return b.having.aggregate(c, name)
}

// subqueryJoiner joins subqueries to the input of one step.
type subqueryJoiner struct {
	input, left    logical.Node // before the joins, and with them
	asked, answers []*expr.Expr
}

// filter runs the plain conditions first, and then those that are a whole EXISTS or IN as semi and anti joins.
func (j *subqueryJoiner) filter(conditions []*expr.Expr) logical.Node {
	asks := func(e *expr.Expr) bool { return e.Any(isJoinedSubquery) }
	j.left = logical.Filtered(j.left, slices.DeleteFunc(slices.Clone(conditions), asks))
	j.input = j.left
	for _, e := range conditions {
		test, kind := e, logical.SemiJoin
		if e.Calls("not") {
			test, kind = e.Args[0], logical.AntiJoin
		}
		if s, ok := test.Value.(*joinedSubquery); ok && test.Name != logical.ScalarSubquery && s.empty == nil {
			d, equal := j.instance(test)
			if j.join(kind, d.rows, append(equal, d.conditions...)); kind == logical.AntiJoin && test.Name == logical.InSubquery {
				j.joinUnknown(logical.AntiJoin, test)
			}
		} else if asks(e) {
			condition := j.replace(e)
			j.left = &logical.Filter{Input: j.left, Condition: condition}
		}
	}
	return j.left
}

func (j *subqueryJoiner) replace(e *expr.Expr) *expr.Expr {
	return e.Replace(func(node *expr.Expr) *expr.Expr {
		if !isJoinedSubquery(node) {
			return nil
		}
		if at := slices.IndexFunc(j.asked, node.Equal); at >= 0 {
			return j.answers[at]
		}
		answer := j.answer(node)
		j.asked, j.answers = append(j.asked, node), append(j.answers, answer)
		return answer
	})
}

// instance returns a subquery with columns of its own and the placeholder's arguments in place,
// and for IN the equality of each value that it looks for.
func (j *subqueryJoiner) instance(placeholder *expr.Expr) (d decorrelated, equal []*expr.Expr) {
	s, args := placeholder.Value.(*joinedSubquery), each.Map(placeholder.Args, j.replace)
	sought, definitions := args[:len(args)-len(s.outer)], map[expr.ColumnID]*expr.Expr{}
	for i, id := range s.outer {
		definitions[id] = args[len(sought)+i]
	}
	d = s.decorrelated
	if available := logical.SetOf(logical.IDs(j.input.Columns())); slices.ContainsFunc(args, func(e *expr.Expr) bool { return !available.Covers(e) }) {
		j.input = j.left // an argument is the answer of another subquery
	}
	d.rows = withOuterRows(d.rows, j.input, definitions)
	items := each.Map(d.rows.Columns(), func(c logical.Column) logical.Named { return logical.NewNamed(c.Name, c.Ref()) })
	items = append(items, logical.NewNamed("found", alwaysTrue))
	for i, column := range d.rows.Columns() {
		if definitions[column.ID] = items[i].Ref(); d.empty[column.ID] != nil && d.empty[column.ID].Value != nil {
			definitions[column.ID] = logical.Called("if", items[len(items)-1].Ref(), items[i].Ref(), d.empty[column.ID])
		}
	}
	d.rows = logical.NewProject(d.rows, items)
	d.substitute(definitions)
	for i, value := range sought {
		equal = append(equal, logical.Called("=", value, d.values[i]))
	}
	return d, equal
}

// found returns the column of an instance that is true where the join has a row of it.
func (d *decorrelated) found() *expr.Expr {
	columns := d.rows.Columns()
	return columns[len(columns)-1].Ref()
}

// join adds a join, and returns its mark.
func (j *subqueryJoiner) join(kind logical.JoinKind, right logical.Node, conditions []*expr.Expr) *expr.Expr {
	join := &logical.Join{Kind: kind, Left: j.left, Right: right, Condition: logical.AllOf(conditions), OfSubquery: true}
	j.left, join.Mark = join, logical.NewColumn("exists", types.Boolean)
	return join.Mark.Ref()
}

// answer adds the joins that a subquery needs, and returns its value over them.
func (j *subqueryJoiner) answer(placeholder *expr.Expr) *expr.Expr {
	d, equal := j.instance(placeholder)
	null := expr.Literal(placeholder.Type, nil)
	switch {
	case d.empty != nil:
		j.join(logical.LeftJoin, d.rows, d.conditions)
		value, none := alwaysTrue, expr.Literal(types.Boolean, false)
		switch placeholder.Name {
		case logical.ScalarSubquery:
			value, none = d.values[0], null
		case logical.InSubquery:
			value = expr.And(equal)
		}
		if d.having == nil {
			return value
		}
		return logical.Called("if", expr.And(d.having), value, none)
	case placeholder.Name == logical.ScalarSubquery:
		j.join(logical.SingleJoin, d.rows, d.conditions)
		return logical.Called("if", d.found(), d.values[0], null)
	case placeholder.Name == logical.ExistsSubquery:
		return j.join(logical.MarkJoin, d.rows, d.conditions)
	default:
		found := j.join(logical.MarkJoin, d.rows, append(equal, d.conditions...))
		return logical.Called("or", found, logical.Called("and", j.joinUnknown(logical.MarkJoin, placeholder), null))
	}
}

// joinUnknown joins the rows of an IN subquery whose comparison is NULL.
func (j *subqueryJoiner) joinUnknown(kind logical.JoinKind, placeholder *expr.Expr) *expr.Expr {
	d, equal := j.instance(placeholder)
	if len(placeholder.Args) > 1 {
		return j.join(kind, d.rows, append(d.conditions, logical.Called("isnull", expr.And(equal))))
	}
	// All that matters is whether there is any row, and any NULL. A join of streams keeps equal rows as one.
	isNull := logical.NewNamed("is_null", logical.Called("isnull", d.values[0]))
	var right logical.Node = &logical.Project{Input: logical.Filtered(d.rows, d.conditions), Items: []logical.Named{isNull}}
	if !logical.IsStreaming(right) {
		right = &logical.Aggregate{Input: right, Keys: logical.Passed(right.Columns())}
	}
	return j.join(kind, right, []*expr.Expr{logical.Called("or", logical.Called("isnull", equal[0].Args[0]), isNull.Ref())})
}
