package analyzer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// unpivot is a generator over an array that has a struct for each set of columns.
func (a Analyzer) unpivot(r *Relation, n *unresolved.Unpivot) (*Relation, error) {
	kept, rows, err := a.unpivotRows(r, n)
	if err != nil {
		return nil, err
	}
	names := append([]string{n.NameColumn}, n.ValueColumns...)
	generate := &logical.Generate{}
	for i, name := range names {
		common, err := a.unifyColumn(rows, i)
		if err != nil {
			spelt := each.Map(rows, func(row []*expr.Expr) string { return row[i].Type.SQL() })
			return nil, fault.Script("UNPIVOT_VALUE_DATA_TYPE_MISMATCH", "the columns that become %s have no common type: %s",
				quoted(name), strings.Join(slices.Compact(spelt), ", ")).WithHint("Cast them to one type first.")
		}
		generate.Generated = append(generate.Generated, logical.NewColumn(name, common))
	}
	fields := expr.Numbered("col", len(names))
	if generate.Rows, err = a.Env.Call("array", each.Map(rows, func(row []*expr.Expr) *expr.Expr { return expr.Struct(fields, row) })...); err != nil {
		return nil, err
	}
	var node logical.Node = generate.Above(r.Node)
	if !n.IncludeNulls {
		var present *expr.Expr
		for _, column := range generate.Generated[1:] {
			if has := expr.IsNotNull(column.Ref()); present == nil {
				present = has
			} else {
				present = logical.Called("or", present, has)
			}
		}
		node = &logical.Filter{Input: node, Condition: present}
	}
	return newRelation(node, slices.Concat(kept, scopeOf(generate.Generated)), nil), nil
}

// unpivotRows returns the columns that stay, and for each set its label and values.
func (a Analyzer) unpivotRows(r *Relation, n *unresolved.Unpivot) (kept scope, rows [][]*expr.Expr, err error) {
	b := a.binder("UNPIVOT", r.columns)
	var used []expr.ColumnID
	for _, name := range n.Keep {
		column, fields, err := b.find(name)
		if err == nil && (column == nil || len(fields) > 0) {
			err = unknownColumn(name.Parts, r.columns)
		}
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(used, column.id) {
			kept, used = append(kept, *column), append(used, column.id)
		}
	}
	for _, set := range n.Sets {
		if len(set.Columns) != len(n.ValueColumns) {
			return nil, nil, mistake(set.Columns[0].Pos, "UNPIVOT_VALUE_SIZE_MISMATCH", "each set needs %d columns, but this has %d", len(n.ValueColumns), len(set.Columns))
		}
		label := strings.Join(each.Map(set.Columns, func(name *unresolved.Name) string { return name.Parts[len(name.Parts)-1] }), "_")
		row := []*expr.Expr{expr.Literal(types.String, cmp.Or(set.Label, label))}
		for _, name := range set.Columns {
			value, err := b.bind(name)
			if err != nil {
				return nil, nil, err
			}
			row, used = append(row, value), append(used, value.Columns()...)
		}
		rows = append(rows, row)
	}
	for _, column := range r.columns {
		switch {
		case slices.Contains(used, column.id):
		case n.Keep == nil:
			kept = append(kept, column)
		case n.Sets == nil:
			rows = append(rows, []*expr.Expr{expr.Literal(types.String, column.name), column.ref()})
		}
	}
	if rows == nil {
		return nil, nil, fault.Script("UNPIVOT_REQUIRES_VALUE_COLUMNS", "there is no column to unpivot")
	}
	return kept, rows, nil
}
