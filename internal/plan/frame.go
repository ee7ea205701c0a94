package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// These are the steps of a DataFrame that SQL spells as clauses, and those that it cannot spell.

// Where keeps the rows for which a condition is true. It can read columns that the last projections dropped.
func (a Analyzer) Where(r *Relation, condition sql.Expr) (*Relation, error) {
	b := a.binder("WHERE", r.columns, r.hidden).refusing("INVALID_WHERE_CONDITION")
	b.joinsSubqueries = true
	e, err := b.condition(condition, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")
	if err != nil {
		return nil, err
	}
	node, err := b.joinSubqueries(&Filter{Input: r.wide, Condition: e}, r.wide)
	if err != nil {
		return nil, err
	}
	return r.over(node), nil
}

// Select computes select items, which may be stars, generators, time windows or aggregates of all the rows.
func (a Analyzer) Select(r *Relation, items []sql.Expr) (*Relation, error) {
	return a.selectFrom(r, &sql.Select{Items: items}, nil)
}

// WithColumn replaces the columns of a name by a value, or adds it as the last if there is none.
func (a Analyzer) WithColumn(r *Relation, name string, value sql.Expr) (*Relation, error) {
	if alias, ok := value.(*sql.Alias); ok {
		value = alias.Value
	}
	items, added := itemsOf(r.columns), item{node: &sql.Alias{Value: value, Names: []string{name}}}
	if r.columns.indexOf(name) < 0 {
		items = append(items, added)
	}
	for i, column := range r.columns {
		if column.isNamed(name) {
			items[i] = added
		}
	}
	return a.selection(r).analyse(items, &sql.Select{}, nil)
}

// Explode repeats each row for every row that a generator, such as explode(xs), makes of it. The generated columns
// come last, under the given names if there are any. With outer, a row that generates nothing is kept.
func (a Analyzer) Explode(r *Relation, generator *sql.Call, names []string, outer bool) (*Relation, error) {
	if !a.isGenerator(generator.Name) {
		return nil, a.notGenerator(generator)
	}
	join := &sql.Join{Kind: sql.InnerJoin}
	if outer {
		join.Kind = sql.LeftJoin
	}
	return a.lateral(r, join, &sql.TableFunction{Call: generator}, &sql.Aliased{Columns: names}, aliasMismatch)
}

// Aggregate groups by keys, which may have aliases, as GROUP BY does for sql.Plain, or as sql.Rollup or sql.Cube.
// The result has the keys and then the aggregates.
func (a Analyzer) Aggregate(r *Relation, kind sql.GroupingKind, keys, aggregates []sql.Expr) (*Relation, error) {
	elements := mapped(keys, func(key sql.Expr) sql.Grouping { return sql.Grouping{Keys: []sql.Expr{key}} })
	if kind != sql.Plain {
		elements = []sql.Grouping{{Kind: kind, Parts: elements}}
	}
	clause := &sql.Select{Items: slices.Concat(keys, aggregates), GroupBy: &sql.GroupBy{Elements: elements}}
	return a.selectFrom(r, clause, nil)
}

// Drop returns r without the columns of the given names. As in Spark, a name that no column has is no error.
func (r *Relation) Drop(names ...string) *Relation {
	var kept, dropped scope
	for _, column := range r.columns {
		if slices.ContainsFunc(names, column.isNamed) {
			dropped = append(dropped, column)
		} else {
			kept = append(kept, column)
		}
	}
	return newRelation(r.wide, kept, r.hiddenWith(dropped))
}

// hiddenWith returns the hidden columns after more are dropped. Of two with one name, only the later stays in reach.
func (r *Relation) hiddenWith(dropped scope) scope {
	earlier := slices.DeleteFunc(slices.Clone(r.hidden), func(c scoped) bool { return dropped.indexOf(c.name) >= 0 })
	return append(dropped, earlier...)
}

// Rename gives the columns of one name another. As in Spark, a name that no column has is no error.
func (r *Relation) Rename(from, to string) *Relation {
	columns := slices.Clone(r.columns)
	for i, column := range columns {
		if column.isNamed(from) {
			columns[i].name = to
		}
	}
	return newRelation(r.wide, columns, r.hidden)
}

// Limit skips offset rows and then keeps count.
func (r *Relation) Limit(offset, count int64) (*Relation, error) {
	if offset < 0 || count < 0 {
		return nil, fault.Script("INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE", "a limit or an offset cannot be negative")
	}
	return r.over(&Limit{Input: r.wide, Offset: offset, Count: count}), nil
}

// DropDuplicates keeps the first row of each value of the named columns, or of all columns if none is named.
func (r *Relation) DropDuplicates(names []string, withinWatermark bool) (*Relation, error) {
	keys, err := tryMapped(names, r.column)
	if len(names) == 0 {
		keys = r.columns
	}
	if err == nil {
		err = checkComparable(keys)
	}
	if err != nil {
		return nil, err
	}
	return newRelation(deduplicate(r.Node, mapped(keys, scoped.ref), withinWatermark), r.columns, nil), nil
}

func (r *Relation) column(name string) (scoped, error) {
	column, _, err := r.columns.find([]string{name})
	if err != nil {
		return scoped{}, err
	}
	if column == nil {
		return scoped{}, unresolved([]string{name}, r.columns)
	}
	return *column, nil
}

func deduplicate(input Node, keys []*expr.Expr, withinWatermark bool) Node {
	if len(keys) == 0 {
		return input
	}
	input, ids := materialize(input, keys)
	return &Deduplicate{Input: input, Keys: ids, WithinWatermark: withinWatermark && IsStreaming(input)}
}
