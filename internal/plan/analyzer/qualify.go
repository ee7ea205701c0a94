package analyzer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

const qualifyClause = "QUALIFY"

// qualify binds the condition on window functions. A name is an input column if it can be, and otherwise a select item.
func (s *selection) qualify(condition unresolved.Expr) (*expr.Expr, error) {
	if condition == nil {
		return nil, nil
	}
	input, selected := s.from.columns, len(s.block.overs)
	if s.block.grouped {
		input = slices.DeleteFunc(slices.Clone(input), func(column scoped) bool { return s.block.keyIndex(column.ref()) < 0 })
	}
	e, err := s.in(qualifyClause, input, s.outputs, s.from.columns).condition(condition, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")
	if err != nil {
		return nil, err
	}
	if len(s.block.overs) == 0 {
		return nil, mistake(condition.Position(), "QUALIFY_REQUIRES_WINDOW_FUNCTION", "QUALIFY needs a function with OVER, in itself or in the select list").
			WithHint("Write WHERE or HAVING in its place.")
	}
	if err := s.inlineItems(s.block.overs[selected:], condition); err != nil {
		return nil, err
	}
	return s.block.overKeys(e, "")
}

// inlineItems puts the select items that window functions read into them, since those functions are computed first.
func (s *selection) inlineItems(overs []*boundOver, clause unresolved.Expr) error {
	definitions, late := map[expr.ColumnID]*expr.Expr{}, logical.ColumnSet{}
	for _, o := range s.block.overs {
		late[o.ID] = true
	}
	for _, step := range s.steps {
		if step.generate == nil && !step.value.Expr.IsRandom() {
			definitions[step.value.ID] = logical.Substitute(step.value.Expr, definitions)
			continue
		}
		for _, column := range step.columns() {
			late[column.ID] = true
		}
	}
	for _, o := range overs {
		for _, list := range [][]*expr.Expr{o.partition, o.order.values, o.args} {
			for i := range list {
				if list[i] = logical.Substitute(list[i], definitions); late.FirstRead(list[i]) != nil {
					return unsupported(clause.Position(), "OVER on a select item that is random, generated or itself has OVER").WithHint("Select the item in a subquery.")
				}
			}
		}
		for _, bound := range []**expr.Expr{&o.start, &o.end} {
			if *bound != nil {
				*bound = logical.Substitute(*bound, definitions)
			}
		}
	}
	return nil
}
