package plan

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

const selectClause = "SELECT"

// selection analyses one SELECT after its WHERE. It binds every expression to the input's columns, with a column
// of its own for each aggregate call, and only then learns whether there is an aggregation to put them over.
type selection struct {
	binder
	from    *Relation
	steps   []step
	outputs scope
	aliases scope
	taken   idSet // input columns that are outputs under their own ids
}

// step computes a select item: a value, or the columns of a generator, whose Input and Keep are not yet set.
type step struct {
	value    Named
	generate *Generate
}

func (s *step) expr() **expr.Expr {
	if s.generate != nil {
		return &s.generate.Rows
	}
	return &s.value.Expr
}

func (s *step) columns() []Column {
	if s.generate != nil {
		return s.generate.Generated
	}
	return []Column{s.value.Column}
}

// clauses is a Project or an Aggregate, with the steps above it that can read its input.
type clauses struct {
	sql.Aggregate
	having     sql.Expr
	distinctOn sql.DistinctOn
	order      []sql.SortItem
}

// selectBlock analyses such a run of steps, from its top.
func (a Analyzer) selectBlock(node sql.Relation) (*Relation, error) {
	var c clauses
	sort, sorts := node.(*sql.Sort)
	if sorts {
		c.order, node = sort.Order, seenThrough(sort.Input)
	}
	if n, ok := node.(*sql.DistinctOn); ok {
		c.distinctOn, node = *n, n.Input
	}
	if n, ok := node.(*sql.Having); ok {
		c.having, node = n.Condition, seenThrough(n.Input)
	}
	switch n := node.(type) {
	case *sql.Project:
		c.Project = *n
	case *sql.Aggregate:
		c.Aggregate = *n
	default:
		if sorts {
			return a.after(sort.Input, func(r *Relation) (*Relation, error) { return a.orderBy(r, sort.Order) })
		}
		c.Project = sql.Project{Input: node, Items: []sql.Expr{&sql.Star{}}}
	}
	from, err := a.relation(c.Input)
	if err != nil {
		return nil, err
	}
	s := a.selection(from)
	items, err := s.expandStars(c.Items)
	if err != nil {
		return nil, err
	}
	return s.analyse(items, &c)
}

// seenThrough returns the aggregation that a step of a DataFrame is, so that the next can ask it for more. Any other stays.
func seenThrough(node sql.Relation) sql.Relation {
	inner := node
	if n, ok := inner.(*sql.Resolved); ok {
		inner = n.Of
	}
	if n, ok := inner.(*sql.Tagged); ok {
		inner = n.Input
	}
	if _, ok := inner.(*sql.Aggregate); ok {
		return inner
	}
	return node
}

func (a Analyzer) selection(from *Relation) *selection {
	b := a.binder(selectClause, from.columns).refusing("")
	b.block, b.joinsSubqueries = &block{input: from.wide, columns: from.columns}, true
	return &selection{binder: b, from: from, taken: idSet{}}
}

func (s *selection) analyse(items []item, clause *clauses) (*Relation, error) {
	groupBy := s.groupByOf(clause)
	s.block.grouped, s.block.windows = groupBy != nil, clause.Windows
	if groupBy != nil && !groupBy.All {
		if err := s.bindKeys(groupBy.Elements, items); err != nil {
			return nil, err
		}
	}
	for _, it := range items {
		if err := s.bindItem(it); err != nil {
			return nil, err
		}
	}
	if groupBy != nil && groupBy.All {
		if err := s.inferKeys(); err != nil {
			return nil, err
		}
	}
	if s.block.grouped = s.block.grouped || len(s.block.calls) > 0 || clause.having != nil; !s.block.grouped {
		s.binder = s.refusing("UNSUPPORTED_EXPR_FOR_OPERATOR")
	}
	for i := range s.steps {
		e := s.steps[i].expr()
		var err error
		if *e, err = s.block.overKeys(*e, ""); err != nil {
			return nil, err
		}
	}
	return s.finish(clause)
}

// groupByOf lets a column named `all` win over the keyword, as Spark does.
func (s *selection) groupByOf(clause *clauses) *sql.GroupBy {
	if clause.GroupBy != nil && clause.GroupBy.All && s.from.columns.indexOf("all") >= 0 {
		return &sql.GroupBy{Elements: []sql.Grouping{{Keys: []sql.Expr{&sql.Name{Parts: []string{"all"}}}}}}
	}
	return clause.GroupBy
}

func (s *selection) bindItem(it item) error {
	if it.bound != nil {
		s.addValue(it, false)
		return nil
	}
	b := s.in(selectClause, s.from.columns, s.aliases)
	value, names := it.node, []string(nil)
	if alias, ok := value.(*sql.Alias); ok {
		value, names, it.metadata = alias.Value, alias.Names, alias.Metadata
	}
	if call, ok := value.(*sql.Call); ok && b.isGenerator(call.Name) {
		generate, err := b.generator(&sql.TableFunction{At: call.At, Call: call}, names, aliasMismatch)
		if err != nil {
			return err
		}
		s.steps = append(s.steps, step{generate: generate})
		for _, column := range generate.Generated {
			s.addOutput(scopedOf(column), true)
		}
		return nil
	}
	if len(names) > 1 {
		return mistake(it.node.Position(), "MULTI_ALIAS_WITHOUT_GENERATOR", "only a generator takes several aliases")
	}
	var err error
	if it.bound, err = b.bind(neverUnknown(value)); err != nil {
		return err
	}
	it.name = sql.ColumnName(it.node, s.from.columns.hasTable)
	if name, bare := it.node.(*sql.Name); bare && it.bound.Op == expr.OpColumn {
		it.source, _, _ = b.find(name)
	} else if bare && len(name.Parts) == 1 {
		it.name = strings.ToLower(it.name) + "()" // current_date and the like
	}
	s.addValue(it, names != nil)
	return nil
}

func (s *selection) addValue(it item, aliased bool) {
	value := named(it.name, it.bound)
	value.Metadata = it.metadata
	output := scopedOf(value.Column)
	if source := it.source; source != nil {
		output.qualifier, output.origin, output.tags = source.qualifier, source.origin, source.tags
		if !s.block.grouped && !source.lateral && !s.taken[source.id] {
			value.ID, output.id, s.taken[source.id] = source.id, source.id, true
		}
	}
	s.steps = append(s.steps, step{value: value})
	s.addOutput(output, aliased)
}

func (s *selection) addOutput(output scoped, aliased bool) {
	s.outputs = append(s.outputs, output)
	if output.lateral = true; aliased {
		s.aliases = append(s.aliases, output)
	}
}

// finish binds the clauses that can read the select list, and builds the plan.
func (s *selection) finish(clause *clauses) (*Relation, error) {
	having, err := s.having(clause.having)
	if err != nil {
		return nil, err
	}
	distinctOn, err := tryMapped(clause.distinctOn.Keys, s.in("DISTINCT ON", s.from.columns, s.outputs).afterGrouping)
	if err != nil {
		return nil, err
	}
	ordering, err := s.in("ORDER BY", s.outputs, s.from.columns, s.from.hidden).ordering(clause.order, s.outputs)
	if err != nil {
		return nil, err
	}
	dropped := slices.DeleteFunc(slices.Clone(s.from.columns), func(c scoped) bool { return s.taken[c.id] })
	node, hidden := s.block.input, s.from.hiddenWith(dropped)
	if s.block.grouped {
		node, hidden = s.block.aggregation(), nil
	}
	if len(s.block.overs) > 0 {
		if having != nil { // it runs first, so it cannot wait for the select items
			values := slices.DeleteFunc(mapped(s.steps, func(s step) Named { return s.value }), func(item Named) bool { return item.Expr == nil })
			node, having = &Filter{Input: node, Condition: substitute(having, definitionsOf(values))}, nil
			if !setOf(IDs(node.Columns())).covers(node.(*Filter).Condition) {
				return nil, unsupported(clause.having.Position(), "HAVING on a function with OVER").WithHint("Filter on it outside a subquery.")
			}
		}
		if node, err = s.block.withOvers(node); err != nil {
			return nil, err
		}
	}
	early := having == nil && s.canDeduplicateFirst(node, distinctOn)
	if early {
		node = deduplicate(node, distinctOn, clause.distinctOn.WithinWatermark)
	}
	node = s.compute(node)
	if having != nil {
		node = &Filter{Input: node, Condition: having}
	}
	if !early {
		node = deduplicate(node, distinctOn, clause.distinctOn.WithinWatermark)
	}
	if node, err = s.joinSubqueries(ordering.sort(node), s.from.wide); err != nil {
		return nil, err
	}
	return newRelation(node, s.outputs, hidden), nil
}

func (s *selection) canDeduplicateFirst(input Node, keys []*expr.Expr) bool {
	available := setOf(IDs(input.Columns()))
	return !slices.ContainsFunc(s.steps, func(s step) bool { return s.generate != nil }) &&
		!slices.ContainsFunc(keys, func(key *expr.Expr) bool { return !available.covers(key) })
}

// compute adds the select items to node, in layers, so that one that reads an earlier alias does not repeat its work.
func (s *selection) compute(node Node) Node {
	var layers [][]step
	readyAt := map[expr.ColumnID]int{}
	for _, step := range s.steps {
		layer := 0
		for _, id := range (*step.expr()).Columns() {
			layer = max(layer, readyAt[id])
		}
		if layer == len(layers) {
			layers = append(layers, nil)
		}
		layers[layer] = append(layers[layer], step)
		for _, column := range step.columns() {
			if !s.taken[column.ID] {
				readyAt[column.ID] = layer + 1
			}
		}
	}
	for _, layer := range layers {
		var values []Named
		for _, step := range layer {
			if step.generate != nil {
				node = step.generate.over(node)
			} else {
				values = append(values, step.value)
			}
		}
		node = extend(node, values)
	}
	return node
}

// having reads a name as an input column where the keys allow that, and otherwise as a select item.
func (s *selection) having(condition sql.Expr) (*expr.Expr, error) {
	if condition == nil {
		return nil, nil
	}
	condition = &sql.Cast{At: sql.At{Pos: condition.Position()}, Value: condition, Type: types.Boolean}
	if e, err := s.in("HAVING", s.from.columns, s.outputs).afterGrouping(condition); err == nil {
		return e, nil
	}
	keys := slices.DeleteFunc(slices.Clone(s.from.columns), func(column scoped) bool {
		return s.block.keyIndex(column.ref()) < 0
	})
	return s.in("HAVING", keys, s.outputs, s.from.columns).afterGrouping(condition)
}

// afterGrouping binds an expression of a clause that runs after the aggregation, if there is one.
func (b binder) afterGrouping(node sql.Expr) (*expr.Expr, error) {
	e, err := b.bind(node)
	if err != nil || b.block == nil {
		return e, err
	}
	return b.block.overKeys(e, unresolvedColumn+".WITH_SUGGESTION")
}
