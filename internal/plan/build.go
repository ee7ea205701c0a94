package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

type idSet map[expr.ColumnID]bool

func setOf(ids []expr.ColumnID) idSet {
	set := make(idSet, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// firstRead returns a reference in e to a column of the set, or nil.
func (set idSet) firstRead(e *expr.Expr) (found *expr.Expr) {
	e.Any(func(node *expr.Expr) bool {
		if node.Op == expr.OpColumn && set[node.Column] {
			found = node
		}
		return found != nil
	})
	return found
}

func newColumn(name string, t *types.Type) Column {
	return Column{ID: expr.NewColumnID(), Name: name, Type: t}
}

// named returns e as a new column.
func named(name string, e *expr.Expr) Named { return Named{newColumn(name, e.Type), e} }

// passed returns the items that pass columns on unchanged.
func passed(columns []Column) []Named {
	items := make([]Named, len(columns))
	for i, column := range columns {
		items[i] = Named{column, column.Ref()}
	}
	return items
}

// withEventTime marks each item that is an event time of input. As in Spark, that takes a bare reference,
// under any name, or window_time of one.
func withEventTime(items []Named, input Node) []Named {
	times := slices.DeleteFunc(slices.Clone(input.Columns()), func(column Column) bool { return !column.EventTime })
	items = slices.Clone(items)
	for i, item := range items {
		source := item.Expr
		if source.Calls("window_time") {
			source = source.Args[0]
		}
		items[i].EventTime, items[i].Delay = false, 0
		if at := IndexOf(times, source.Column); source.Op == expr.OpColumn && at >= 0 {
			items[i].EventTime, items[i].Delay = true, times[at].Delay
		}
	}
	return items
}

func project(input Node, items []Named) Node {
	return &Project{Input: input, Items: withEventTime(items, input)}
}

// extend adds to the columns of input the items that are not among them.
func extend(input Node, items []Named) Node {
	columns := input.Columns()
	all, present := passed(columns), setOf(IDs(columns))
	for _, item := range items {
		if !present[item.ID] {
			all = append(all, item)
		}
	}
	if len(all) == len(columns) {
		return input
	}
	return project(input, all)
}

// materialize extends input so that each expression is a column, and returns those columns.
func materialize(input Node, exprs []*expr.Expr) (Node, []expr.ColumnID) {
	items := make([]Named, len(exprs))
	for i, e := range exprs {
		if items[i] = named(nameOf(e), e); e.Op == expr.OpColumn {
			items[i].ID = e.Column
		}
	}
	return extend(input, items), IDs(columnsOf(items))
}

// nameOf names a column that only plans show.
func nameOf(e *expr.Expr) string {
	if e.Op == expr.OpColumn {
		return e.Name
	}
	return shorten(e.String(), 60)
}

func shorten(text string, longest int) string {
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return text
}

// substitute replaces each reference in e to a column that has a definition.
func substitute(e *expr.Expr, definitions map[expr.ColumnID]*expr.Expr) *expr.Expr {
	return e.Replace(func(node *expr.Expr) *expr.Expr {
		if node.Op != expr.OpColumn {
			return nil
		}
		return definitions[node.Column]
	})
}

func definitionsOf(items []Named) map[expr.ColumnID]*expr.Expr {
	definitions := make(map[expr.ColumnID]*expr.Expr, len(items))
	for _, item := range items {
		definitions[item.ID] = item.Expr
	}
	return definitions
}

// mapped returns what f makes of each item.
func mapped[A, B any](items []A, f func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// tryMapped is mapped for an f that can fail.
func tryMapped[A, B any](items []A, f func(A) (B, error)) ([]B, error) {
	results := make([]B, len(items))
	for i, item := range items {
		var err error
		if results[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// covers reports whether e reads only columns of the set.
func (set idSet) covers(e *expr.Expr) bool {
	return !slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return !set[id] })
}

func columnOf(field types.Field) Column {
	return Column{ID: expr.NewColumnID(), Name: field.Name, Type: field.Type, NotNull: field.NotNull, Metadata: field.Metadata}
}
