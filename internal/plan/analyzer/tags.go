package analyzer

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// tag says that a column was one of a Tagged relation, under a name. A column's tags are a list from the nearest relation.
type tag struct {
	plan   int64
	name   string
	before *tag
}

func (a Analyzer) tagged(n *unresolved.Tagged) (*Relation, error) {
	r, err := a.relation(n.Input)
	if err != nil {
		return nil, err
	}
	marked := *r
	marked.columns = slices.Clone(r.columns)
	for i, column := range r.columns {
		marked.columns[i].tags = &tag{n.ID, column.name, column.tags}
	}
	return &marked, nil
}

// of returns the columns that came from a Tagged relation, under the names that they had there. Where two ways
// lead to it, as in a join of a relation to a filter of itself, only the shorter counts.
func (s scope) of(plan int64) (columns scope) {
	shortest := math.MaxInt
	for _, column := range s {
		for t, steps := column.tags, 0; t != nil && steps <= shortest; t, steps = t.before, steps+1 {
			if t.plan != plan {
				continue
			}
			if steps < shortest {
				columns, shortest = nil, steps
			}
			column.name, column.qualifiedOnly = t.name, false
			columns = append(columns, column)
			break
		}
	}
	return columns
}

// findIn is find among the columns that came from a Tagged relation.
func (s scope) findIn(plan int64, parts []string) (*scoped, []string, error) {
	namesakes := slices.DeleteFunc(slices.Clone(s), func(column scoped) bool {
		found, _, _ := scope{column}.of(plan).find(parts)
		return found == nil
	})
	found, fields, err := namesakes.of(plan).find(parts)
	if err != nil {
		return nil, nil, fault.Script("AMBIGUOUS_COLUMN_REFERENCE", "both sides of a join have the column %s of that DataFrame", quoted(parts...)).
			WithHint("Give each side an alias, and name the column by that.")
	}
	return found, fields, nil
}
