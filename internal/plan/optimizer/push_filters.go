package optimizer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// pushFilters returns n with the conditions applied in order, each as far down as it can go.
//
// Where a condition ends up decides more than speed: as in Spark, one that does not read the event time runs before
// the watermark is taken, so the rows that it drops do not move the watermark. A condition must also never fail on
// a row that an earlier step drops. Where the two rules meet, a copy that cannot fail goes down, and the condition stays.
func pushFilters(n logical.Node, conditions []*expr.Expr) logical.Node {
	if filter, ok := n.(*logical.Filter); ok {
		own := slices.DeleteFunc(filter.Condition.Conjuncts(), func(e *expr.Expr) bool { return e.Value == true })
		return pushFilters(filter.Input, append(factored(n, own), conditions...))
	}
	if join, ok := n.(*logical.Join); ok {
		return pushIntoJoin(join, conditions)
	}
	if logical.Is[*logical.Shared](n) || logical.Is[*logical.Scan](n) {
		return logical.Filtered(n, logical.Without(conditions, nil)) // several joins may imply the same
	}
	if window, ok := n.(*logical.Window); ok { // a join implies this test, which would keep the window from using panes
		conditions = slices.DeleteFunc(slices.Clone(conditions), expr.IsNotNull(window.Window.Ref()).Equal)
	}
	lowered, held := divide(n, conditions)
	if (logical.Is[*logical.Aggregate](n) || logical.Is[*logical.Over](n)) && logical.IsStreaming(n) && len(lowered[0]) > 0 {
		held = conditions // the state may have keys from before an edit added the condition
	}
	inputs := slices.Clone(n.Inputs())
	for i, input := range inputs {
		inputs[i] = pushFilters(input, lowered[i])
	}
	n = n.WithInputs(inputs)
	if over, ok := n.(*logical.Over); ok {
		n = limitRank(over, held)
	}
	if p, ok := n.(*logical.Project); ok && held != nil && !logical.HasRandomItem(p) {
		return filterWithin(p, held)
	}
	return logical.Filtered(n, held)
}

// divide returns the conditions that go on to each input of n, and those that stay above it.
func divide(n logical.Node, conditions []*expr.Expr) (lowered [][]*expr.Expr, held []*expr.Expr) {
	lowered = make([][]*expr.Expr, len(n.Inputs()))
	if len(conditions) == 0 {
		return lowered, nil
	}
	way, fenced := passageOf(n), false
	for _, condition := range conditions {
		fenced = fenced || condition.IsRandom()
		forms := way.lower(condition)
		if fenced || forms == nil {
			if watermark, ok := n.(*logical.Watermark); ok && !fenced {
				lowered[0] = append(lowered[0], impliedNotNull(condition, watermark.Column)...)
			}
			held = append(held, condition)
			continue
		}
		unguarded := (held != nil || way.dropsRows) && !forms[0].CannotFail()
		if (unguarded || way.costly.FirstRead(condition) != nil) && !passesWatermark(n, condition) {
			held = append(held, condition)
			continue
		}
		if unguarded {
			forms, held = each.Map(forms, expr.TrueOnError), append(held, condition)
		}
		for i, form := range forms {
			lowered[i] = append(lowered[i], form)
		}
	}
	return lowered, held
}

// passage says how a condition on the output of a node becomes one on each of its inputs.
type passage struct {
	open        logical.ColumnSet              // the columns that the condition may read; nil if none passes
	definitions []map[expr.ColumnID]*expr.Expr // for each input
	costly      logical.ColumnSet              // columns that the lowered condition would compute a second time
	dropsRows   bool
}

func passageOf(n logical.Node) passage {
	switch n := n.(type) {
	case *logical.Filter, *logical.Sort:
		return passageAround(n, 0, false)
	case *logical.Watermark:
		return passageAround(n, n.Column, false)
	case *logical.Window:
		return passageAround(n, 0, true)
	case *logical.Generate:
		return passageAround(n, 0, !n.Outer)
	case *logical.Lookup:
		if !n.EveryRow {
			return passageAround(n, 0, false)
		}
	case *logical.Over:
		return passage{open: logical.SetOf(n.Partition), definitions: make([]map[expr.ColumnID]*expr.Expr, 1)}
	case *logical.Project:
		if !logical.HasRandomItem(n) {
			return passageThrough(n.Items)
		}
	case *logical.Aggregate:
		keys := n.Keys
		if n.Session {
			keys = keys[1:]
		}
		if len(n.Keys) > 0 && !slices.ContainsFunc(logical.ExprsOf(n), (*expr.Expr).IsRandom) {
			return passageThrough(keys)
		}
	case *logical.Union:
		way := passage{open: logical.SetOf(logical.IDs(n.Output))}
		for _, branch := range n.Branches {
			items := logical.Passed(branch.Columns())
			for i := range items {
				items[i].ID = n.Output[i].ID
			}
			way.definitions = append(way.definitions, logical.DefinitionsOf(items))
		}
		return way
	}
	return passage{}
}

// passageAround is open to the input's columns but one.
func passageAround(n logical.Node, closed expr.ColumnID, dropsRows bool) passage {
	open := logical.SetOf(logical.IDs(n.Inputs()[0].Columns()))
	delete(open, closed)
	return passage{open: open, definitions: make([]map[expr.ColumnID]*expr.Expr, 1), dropsRows: dropsRows}
}

func passageThrough(items []logical.Named) passage {
	way := passage{open: logical.ColumnSet{}, costly: logical.ColumnSet{}, definitions: []map[expr.ColumnID]*expr.Expr{logical.DefinitionsOf(items)}}
	for _, item := range items {
		way.open[item.ID], way.costly[item.ID] = true, !logical.IsFree(item.Expr)
	}
	return way
}

// lower returns the condition for each input, or nil if it cannot pass.
func (p passage) lower(condition *expr.Expr) []*expr.Expr {
	if p.open == nil || !p.open.Covers(condition) || p.costly.FirstRead(condition) != nil && logical.IsLarge(condition) {
		return nil
	}
	return each.Map(p.definitions, func(definitions map[expr.ColumnID]*expr.Expr) *expr.Expr {
		return logical.Substitute(condition, definitions)
	})
}

// passesWatermark reports whether a condition on the output of n can get below a watermark, or into a join.
func passesWatermark(n logical.Node, condition *expr.Expr) bool {
	if logical.Is[*logical.Join](n) {
		return true
	}
	for i, form := range passageOf(n).lower(condition) {
		if logical.Is[*logical.Watermark](n) || passesWatermark(n.Inputs()[i], form) {
			return true
		}
	}
	return false
}

// impliedNotNull returns a test of each column, but the event time, whose NULL keeps a condition from being true.
// Spark infers these, and they run before the watermark although the condition does not.
func impliedNotNull(e *expr.Expr, time expr.ColumnID) []*expr.Expr {
	if e.Op == expr.OpColumn && e.Column != time {
		return []*expr.Expr{expr.IsNotNull(e)}
	}
	var tests []*expr.Expr
	for i := 0; e.KeepsNull() && i < len(e.Args); i++ {
		tests = append(tests, impliedNotNull(e.Args[i], time)...)
	}
	return tests
}

// filterWithin splits a projection around conditions on its output, so that each item is computed once,
// and only for the rows that have passed the conditions that do not read it.
func filterWithin(p *logical.Project, conditions []*expr.Expr) logical.Node {
	node, items := p.Input, slices.Clone(p.Items)
	var waiting []*expr.Expr
	for _, condition := range conditions {
		var first []logical.Named
		definitions := map[expr.ColumnID]*expr.Expr{}
		for _, id := range condition.Columns() {
			item := &items[slices.IndexFunc(items, func(item logical.Named) bool { return item.ID == id })]
			if !logical.IsFree(item.Expr) {
				first = append(first, logical.NewNamed(item.Name, item.Expr))
				item.Expr = first[len(first)-1].Ref()
			}
			definitions[id] = item.Expr
		}
		if first != nil {
			node, waiting = logical.Extend(logical.Filtered(node, waiting), first), nil
		}
		waiting = append(waiting, logical.Substitute(condition, definitions))
	}
	return &logical.Project{Input: logical.Filtered(node, waiting), Items: items}
}
