package spark

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// generatorOf returns the table function that r is, if it is one that makes rows of each row.
func generatorOf(r unresolved.Relation) (*unresolved.TableFunction, *unresolved.Aliased) {
	alias, aliased := r.(*unresolved.Aliased)
	if !aliased {
		alias = &unresolved.Aliased{Input: r}
	}
	if function, ok := alias.Input.(*unresolved.TableFunction); ok && function.Call.Name != "range" {
		return function, alias
	}
	return nil, nil
}

// lateralView spells a join with a table function. Spark's own LATERAL joins would aggregate the stream to their left.
func (p printer) lateralView(left source, join *unresolved.Join, function *unresolved.TableFunction, alias *unresolved.Aliased) source {
	var matching unresolved.Expr
	if always, ok := join.On.(*unresolved.Constant); join.On != nil && (!ok || always.Value != true) {
		if matching = join.On; join.Kind == unresolved.InnerJoin {
			matching, left.conditions = nil, append(left.conditions, join.On)
		}
	}
	call, columns := p.generator(join.Left, function, alias, matching)
	left.text += "\nLATERAL VIEW " + when(join.Kind == unresolved.LeftJoin, "OUTER ") + call + " " + p.name(cmp.Or(alias.Name, "generated")) +
		" AS " + p.names(columns, ", ")
	left.generates = true
	return left
}

// generator returns the call in Spark of a table function that reads left, if that is not nil, and the names of its columns.
func (p printer) generator(left unresolved.Relation, function *unresolved.TableFunction, alias *unresolved.Aliased, matching unresolved.Expr) (string, []string) {
	c := function.Call
	if len(c.Args) > 0 {
		if _, named := c.Args[0].(*unresolved.NamedArgument); named {
			p.refuse(c.Pos, "a job cannot have a named argument of a table function").WithHint("Leave out the name.")
			return c.Name, nil
		}
	}
	if p.session.IsRegistered(c.Name) {
		p.refuse(c.Pos, "%s is written in Go, which Spark cannot run", c.Name)
		return c.Name, nil
	}
	var joined unresolved.Relation = alias
	var before []logical.Column
	if left != nil {
		joined = &unresolved.Join{Kind: unresolved.InnerJoin, Left: left, Right: alias, Lateral: true}
		before, _ = p.columnsOf(left) // what fails here fails below too
	}
	after, err := p.columnsOf(joined)
	arguments, _ := p.columnsOf(&sql.Select{Items: c.Args[:min(len(c.Args), 1)], From: left})
	if err != nil || arguments == nil {
		p.refuse(c.Pos, "a job cannot have a table function in a subquery that reads the query around it").
			WithHint("Join it in the outer query, or use a function of arrays such as exists or filter.")
		return c.Name, nil
	}
	names := types.Names(logical.Fields(after[len(before):]))
	return p.generatorCall(c, arguments[0].Type, names, function.Ordinality, matching, alias.Name), names
}

// generatorCall spells a generator whose first argument has the given type.
func (p printer) generatorCall(c *unresolved.Call, argument *types.Type, names []string, ordinality bool, matching unresolved.Expr, alias string) string {
	name, outer := strings.CutSuffix(c.Name, "_outer")
	rows, values := p.exprs(c.Args), len(names)
	if ordinality {
		values--
	}
	switch structs := argument.Kind == types.KindArray && len(argument.Elem.Fields) > 0; {
	case name == "unnest" && len(c.Args) > 1:
		name, rows = "inline", "arrays_zip("+strings.Join(mapped(c.Args, p.unnamed), ", ")+")"
	case name == "unnest" && structs && (values != 1 || len(argument.Elem.Fields) == 1):
		name = "inline"
	case name == "unnest":
		name = "explode"
	}
	if matching != nil && name == "explode" && argument.Kind == types.KindArray && !ordinality {
		p.qualifiers = with(p.qualifiers, "", alias)
		rows = "filter(" + rows + ", " + p.name(names[0]) + " -> " + p.expr(matching) + ")"
	} else if matching != nil {
		p.refuse(matching.Position(), "Spark has no LEFT JOIN of this table function on a condition").
			WithHint("Apply filter() to its argument, and join ON TRUE.")
	}
	if ordinality {
		name, rows = "inline", p.numbered(c, name, rows, argument)
	}
	return name + when(outer, "_outer") + "(" + rows + ")"
}

// unnamed spells an array so that arrays_zip names its field by its place.
func (p printer) unnamed(array unresolved.Expr) string { return "coalesce(" + p.expr(array) + ")" }

// numbered returns an array of structs that have what a generator makes of rows, and then a count from 1.
func (p printer) numbered(c *unresolved.Call, generator, rows string, argument *types.Type) string {
	fields := []string{"_row"}
	switch {
	case generator == "explode" && argument.Kind == types.KindMap:
		rows, fields = "map_entries("+rows+")", []string{"_row.key", "_row.value"}
	case generator == "inline" && len(c.Args) > 1:
		fields = nil
		for i := range c.Args {
			fields = append(fields, fmt.Sprintf("_row.`%d`", i))
		}
	case generator == "inline":
		fields = mapped(argument.Elem.Fields, func(field types.Field) string { return "_row." + p.name(field.Name) })
	case generator != "explode":
		p.refuse(c.Pos, "Spark has no WITH ORDINALITY for %s", c.Name)
	}
	return "transform(" + rows + ", (_row, _place) -> struct(" + strings.Join(fields, ", ") + ", _place + 1))"
}

// selectItem spells an item of s, where UNNEST has to become the generator that fits its argument.
func (p printer) selectItem(s *sql.Select, item unresolved.Expr) string {
	value, names := item, []string(nil)
	if alias, ok := item.(*unresolved.Alias); ok {
		value, names = alias.Value, alias.Names
	}
	c, ok := value.(*unresolved.Call)
	if !ok || c.Name != "unnest" || len(c.Args) == 0 || p.session.IsRegistered(c.Name) {
		return p.expr(item)
	}
	probe := *s
	probe.Items = append(slices.Clone(s.Items), c.Args[0])
	columns, err := p.columnsOf(&probe)
	if err != nil || names == nil && len(c.Args) > 1 {
		p.refuse(c.Pos, "a job cannot have this unnest in a select list").WithHint("Write explode or inline.")
		return p.expr(item)
	}
	return p.generatorCall(c, columns[len(columns)-1].Type, names, false, nil, "") + when(names != nil, " AS "+p.nameList(names))
}

// joinable returns a FROM clause as one side of a join. A LATERAL VIEW has to go into a subquery, which merges its tables.
func (p *printer) joinable(r unresolved.Relation, from source) string {
	if !from.generates {
		return from.text
	}
	columns, _ := p.columnsOf(r)
	for i, column := range columns {
		if types.IndexOf(logical.Fields(columns), column.Name) < i {
			p.refuse(r.Position(), "a job cannot have a join after this table function, as two columns before it are named %s", column.Name).
				WithHint("Put the table function in a view that gives them different names.")
		}
	}
	tables := tablesOf(r)
	merged := p.unique("generated")
	text := parenthesized("SELECT *\nFROM "+from.text+p.where(from.conditions)) + " AS " + p.name(merged)
	p.qualifiers = with(p.qualifiers, merged, tables...)
	return text
}

// tablesOf returns the names that qualify the columns of a FROM clause.
func tablesOf(r unresolved.Relation) []string {
	switch r := r.(type) {
	case *unresolved.Join:
		return append(tablesOf(r.Left), tablesOf(r.Right)...)
	case *unresolved.Aliased:
		return []string{r.Name}
	case *unresolved.Table:
		return []string{r.Name[strings.LastIndexByte(r.Name, '.')+1:]}
	default:
		return nil
	}
}

// with returns a copy of qualifiers in which some tables have another one.
func with(qualifiers map[string]string, qualifier string, tables ...string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, qualifiers)
	for _, table := range tables {
		changed[strings.ToLower(table)] = qualifier
	}
	return changed
}

// without returns a copy of qualifiers less the tables that a subquery has names of its own for.
func without(qualifiers map[string]string, tables []string) map[string]string {
	changed := maps.Clone(qualifiers)
	for _, table := range tables {
		delete(changed, strings.ToLower(table))
	}
	return changed
}
