// Package analyzer turns an unresolved plan into a logical one, by Spark's rules for names and types.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

// Analyze returns the logical plan of a relation, with the names by which a later step can read it.
func (a Analyzer) Analyze(node sql.Relation) (*Relation, error) {
	r, err := a.relation(node)
	if err != nil || !slices.ContainsFunc(r.columns, func(c scoped) bool { return c.qualifiedOnly }) {
		return r, err
	}
	shown := newRelation(r.wide, r.columns.unqualified(), slices.DeleteFunc(slices.Clone(r.columns), func(c scoped) bool { return !c.qualifiedOnly }))
	shown.joined = r
	return shown, nil
}

// relation is Analyze for the input of a step in which a table's name still reaches its copy of a USING column.
func (a Analyzer) relation(node sql.Relation) (*Relation, error) {
	if node == nil {
		return oneRow(), nil
	}
	r, err := a.dispatch(node)
	return r, fault.Locate(err, node.Position())
}

func (a Analyzer) dispatch(node sql.Relation) (*Relation, error) {
	switch n := node.(type) {
	case *sql.Resolved:
		return cmp.Or(n.Analysed.(*Relation).joined, n.Analysed.(*Relation)), nil
	case *sql.Table:
		return a.table(n.Name)
	case *sql.Read:
		return a.Declare("", n.Source, n.Schema)
	case *sql.LocalRelation:
		return Constants(n.Fields, n.Rows), nil
	case *sql.Values:
		return a.values(n)
	case *sql.TableFunction:
		return a.tableFunction(n, &sql.Aliased{At: n.At})
	case *sql.Tagged:
		return a.tagged(n)
	case *sql.Aliased:
		return a.aliased(n)
	case *sql.With:
		return a.with(n)
	case *sql.Project, *sql.Aggregate, *sql.Having, *sql.DistinctOn, *sql.Sort:
		return a.selectBlock(n)
	case *sql.Filter:
		return a.filter(n)
	case *sql.Distinct:
		return a.after(n.Input, (*Relation).distinct)
	case *sql.Deduplicate:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return r.dropDuplicates(n.Columns, n.WithinWatermark) })
	case *sql.Limit:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return a.limit(r, n) })
	case *sql.WithColumns:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return a.withColumns(r, n.Columns) })
	case *sql.DropColumns:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return a.dropColumns(r, n) })
	case *sql.Rename:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return r.rename(n.From, n.To), nil })
	case *sql.WithWatermark:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return a.withWatermark(r, n.Column, n.Delay) })
	case *sql.SetOperation:
		return a.setOperation(n)
	case *sql.Join:
		return a.join(n)
	case *sql.FlatMap:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return r.flatMap(n.Function) })
	case *sql.MapAsync:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return r.mapAsync(n) })
	case *sql.GroupState:
		return a.after(n.Input, func(r *Relation) (*Relation, error) { return a.groupState(r, n.Keys, n.Order, n.Function) })
	default:
		return nil, fmt.Errorf("a %T cannot be analysed", node)
	}
}

// after applies a step to the analysed input.
func (a Analyzer) after(input sql.Relation, step func(*Relation) (*Relation, error)) (*Relation, error) {
	r, err := a.Analyze(input)
	if err != nil {
		return nil, err
	}
	return step(r)
}

func (a Analyzer) with(n *sql.With) (*Relation, error) {
	for _, named := range n.CTEs {
		r, err := a.Analyze(named.Query)
		if err == nil && named.Columns != nil {
			r, err = r.Renamed(named.Columns)
		}
		if err != nil {
			return nil, fault.Locate(err, named.Pos)
		}
		a.ctes = &cte{named.Name, r, a.ctes}
	}
	return a.relation(n.Input)
}

func (a Analyzer) limit(r *Relation, n *sql.Limit) (*Relation, error) {
	count, err := a.rowCount(n.Count, "LIMIT", -1)
	if err != nil {
		return nil, err
	}
	offset, err := a.rowCount(n.Offset, "OFFSET", 0)
	if err != nil {
		return nil, err
	}
	return r.over(&Limit{Input: r.wide, Offset: offset, Count: count}), nil
}
