package dataframe

import (
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// PivotedData is groups that are split by the values of a column, for Agg.
type PivotedData struct {
	groups GroupedData
	column Column
	values []Column
}

// Pivot splits each group of GroupBy by the given values of a column. A value is a constant, which As may name.
func (g GroupedData) Pivot(column, value any, more ...any) PivotedData {
	return PivotedData{g, named(column), each(append([]any{value}, more...), Lit)}
}

// Agg returns a row for each group, with its keys and then each aggregate for each value.
func (p PivotedData) Agg(aggregate Column, more ...Column) DataFrame {
	frame, kind, keys := session.Grouped(p.groups).Parts()
	return DataFrame(frame).then(func(input unresolved.Relation) (unresolved.Relation, error) {
		if kind != unresolved.Plain {
			return nil, fault.Script("UNSUPPORTED_FEATURE.PIVOT_AFTER_GROUP_BY", "Pivot follows GroupBy, and not Rollup or Cube")
		}
		nodes, err := nodesOf(append([]Column{p.column, aggregate}, more...))
		if err != nil {
			return nil, err
		}
		values, err := nodesOf(p.values)
		return &unresolved.Pivot{Input: input, Column: nodes[0], Values: values, Aggregates: nodes[1:], Keys: append([]unresolved.Expr{}, keys...)}, err
	})
}

// Unpivot makes a row of each of the columns in values, or with none, of each that is not among the ids. The row has
// the ids, then that column's name in nameColumn, and its value, even if NULL, in valueColumn.
func (df DataFrame) Unpivot(ids, values []string, nameColumn, valueColumn string) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		unpivot := &unresolved.Unpivot{Input: input, NameColumn: nameColumn, ValueColumns: []string{valueColumn}, Keep: []*unresolved.Name{}, IncludeNulls: true}
		nodes, err := nodesOf(append(each(ids, Col), each(values, Col)...))
		for i, node := range nodes {
			switch name, ok := node.(*unresolved.Name); {
			case !ok:
				return nil, fault.Script("UNPIVOT_REQUIRES_ATTRIBUTES", "Unpivot takes the names of columns, and no star")
			case i < len(ids):
				unpivot.Keep = append(unpivot.Keep, name)
			default:
				unpivot.Sets = append(unpivot.Sets, unresolved.UnpivotSet{Columns: []*unresolved.Name{name}})
			}
		}
		return unpivot, err
	})
}
