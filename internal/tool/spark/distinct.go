package spark

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// distinctOn lifts a SELECT DISTINCT ON out of its query, since Spark has it only for DataFrames, and returns the name of its view.
func (p printer) distinctOn(s *sql.Select) string {
	view := p.unique("distinct_rows")
	p.current.needs = append(p.current.needs, p.newStep(func() string {
		d := deduplication{printer: p, inner: *s}
		d.inner.DistinctOn, d.inner.Items = nil, slices.Clone(s.Items)
		var err error
		if d.outputs, err = p.columnsOf(&d.inner); err != nil {
			p.refuse(s.Pos, "Spark has no DISTINCT ON in a subquery that reads the query around it")
			return ""
		}
		keys := mapped(s.DistinctOn, d.key)
		eventTime := d.keepEventTime()
		rows := append(p.frame(&sql.Clauses{Body: &d.inner}, p.ctes),
			pyCall(".dropDuplicates"+when(s.WithinWatermark, "WithinWatermark"), pyList("[", pyStrings(keys), "]")))
		// Spark would prune an event time that nothing reads later, and then take no row for late.
		if eventTime != "" && !s.WithinWatermark && !slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, eventTime) }) {
			rows = append(rows, pyCall(".observe", pyString(view), pyCall("F.count", pyString(types.QuoteName(eventTime)))))
		}
		if d.hidden != nil {
			rows = append(rows, pyCall(".drop", pyStrings(d.hidden)...))
		}
		return pyComment(s.Pos, "DISTINCT ON, as", view) + pyView(view, rows)
	}))
	return view
}

// deduplication is a SELECT without its DISTINCT ON, and with the further columns that Spark needs to apply that afterwards.
type deduplication struct {
	printer
	inner   sql.Select
	outputs []logical.Column // before any is added
	hidden  []string
}

func (d *deduplication) hide(value unresolved.Expr) string {
	name := fmt.Sprint("_distinct_", len(d.hidden)+1)
	d.hidden, d.inner.Items = append(d.hidden, name), append(d.inner.Items, &unresolved.Alias{Value: value, Names: []string{name}})
	return name
}

// key returns the column that holds a key. It is one that is selected where that can be, since Spark allows one event time only.
func (d *deduplication) key(key unresolved.Expr) string {
	name, plain := key.(*unresolved.Name)
	if !plain {
		return d.hide(key)
	}
	output := d.selectedAs(name)
	count := 0
	for _, column := range d.outputs {
		if strings.EqualFold(column.Name, output) {
			count++
		}
	}
	if count != 1 {
		return d.hide(key)
	}
	return output
}

// selectedAs returns the name under which a column is in the select list, or "".
func (d *deduplication) selectedAs(key *unresolved.Name) string {
	last := key.Parts[len(key.Parts)-1]
	if _, err := d.columnsOf(&sql.Select{Items: []unresolved.Expr{key}, From: d.inner.From}); err != nil && len(key.Parts) == 1 {
		return last // it is not a column of the input, so it is an alias
	}
	column := d.unqualified(key.Parts)
	for _, item := range d.inner.Items {
		switch item := item.(type) {
		case *unresolved.Alias:
			if name, ok := item.Value.(*unresolved.Name); ok && d.isSame(name, key) {
				return item.Names[0]
			}
		case *unresolved.Name:
			if d.isSame(item, key) {
				return last
			}
		case *unresolved.Star:
			covers := item.Qualifier == nil || len(d.unqualified(append(slices.Clone(item.Qualifier), last))) == 1 &&
				d.isSame(&unresolved.Name{Parts: []string{item.Qualifier[0], last}}, key)
			if len(column) == 1 && covers && !slices.ContainsFunc(item.Except, func(name *unresolved.Name) bool { return d.isSame(name, key) }) {
				return last
			}
		}
	}
	return ""
}

func (d *deduplication) unqualified(parts []string) []string {
	if len(parts) > 1 && slices.ContainsFunc(tablesOf(d.inner.From), func(table string) bool { return strings.EqualFold(table, parts[0]) }) {
		return parts[1:]
	}
	return parts
}

// isSame reports whether two names read one column. A name with no table is that of one column only, or it would be ambiguous.
func (d *deduplication) isSame(a, b *unresolved.Name) bool {
	if len(a.Parts) == len(b.Parts) {
		return slices.EqualFunc(a.Parts, b.Parts, strings.EqualFold)
	}
	_, err := d.columnsOf(&sql.Select{Items: []unresolved.Expr{a, b}, From: d.inner.From})
	return err == nil && slices.EqualFunc(d.unqualified(a.Parts), d.unqualified(b.Parts), strings.EqualFold)
}

// keepEventTime returns the column of the event time, or "". It selects the input's if nothing else does,
// since that decides which rows are late and when keys go.
func (d *deduplication) keepEventTime() string {
	eventTimeOf := func(r unresolved.Relation) string {
		columns, _ := d.columnsOf(r)
		if at := slices.IndexFunc(columns, func(column logical.Column) bool { return column.EventTime }); at >= 0 {
			return columns[at].Name
		}
		return ""
	}
	if selected := eventTimeOf(&d.inner); selected != "" || d.inner.From == nil || d.inner.GroupBy != nil {
		return selected
	}
	input := eventTimeOf(d.inner.From)
	if input == "" {
		return ""
	}
	hidden := d.hide(&unresolved.Name{Parts: []string{input}})
	if _, err := d.columnsOf(&d.inner); err != nil {
		d.refuse(d.inner.Pos, "a job cannot tell which column is the event time of this DISTINCT ON").WithHint("Select it.")
	}
	return hidden
}
