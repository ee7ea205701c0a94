package dataframe

import (
	"math"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// DataFrame is a query. It is immutable and carries its first error, so transforms chain;
// whatever runs it reports that error.
type DataFrame session.Frame

type step = func(input unresolved.Relation) (unresolved.Relation, error)

func (df DataFrame) then(next step) DataFrame { return DataFrame(session.Frame(df).Then(next)) }

// thenWith is then for a step that takes columns, unless one of those has failed.
func (df DataFrame) thenWith(columns []Column, next func(input unresolved.Relation, nodes []unresolved.Expr) unresolved.Relation) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		nodes, err := nodesOf(columns)
		if err != nil {
			return nil, err
		}
		return next(input, nodes), nil
	})
}

// combine is then for a step that also takes another DataFrame.
func (df DataFrame) combine(other DataFrame, next func(left, right unresolved.Relation) unresolved.Relation) DataFrame {
	return df.then(func(left unresolved.Relation) (unresolved.Relation, error) {
		right, err := session.Frame(other).Node()
		if err != nil {
			return nil, err
		}
		return next(left, right), nil
	})
}

// Select computes columns from each row. One of them may be a generator, such as Call("posexplode", Col("tags")).
func (df DataFrame) Select(columns ...any) DataFrame {
	return df.thenWith(each(columns, named), project)
}

// SelectExpr is Select with each column in SQL, as in "price * amount AS total".
func (df DataFrame) SelectExpr(expressions ...string) DataFrame {
	return df.thenWith(each(expressions, Expr), project)
}

// Where keeps the rows for which a condition is true. That is a Column, or a string in SQL such as "amount > 0".
func (df DataFrame) Where(condition any) DataFrame {
	if text, ok := condition.(string); ok {
		condition = Expr(text)
	}
	return df.thenWith([]Column{Lit(condition)}, func(input unresolved.Relation, nodes []unresolved.Expr) unresolved.Relation {
		return &unresolved.Filter{Input: input, Condition: nodes[0]}
	})
}

// WithColumn adds a column, or replaces the one of that name.
func (df DataFrame) WithColumn(name string, value Column) DataFrame {
	return df.thenWith([]Column{value}, func(input unresolved.Relation, nodes []unresolved.Expr) unresolved.Relation {
		return &unresolved.WithColumns{Input: input, Columns: []*unresolved.Alias{{Value: nodes[0], Names: []string{name}}}}
	})
}

// Drop leaves columns out. As in Spark, a name that no column has is no error.
func (df DataFrame) Drop(names ...string) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.DropColumns{Input: input, Names: names}, nil
	})
}

// Rename is Spark's withColumnRenamed. A name that no column has is no error.
func (df DataFrame) Rename(from, to string) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.Rename{Input: input, From: from, To: to}, nil
	})
}

// As names the DataFrame, so that Col("name.column") finds its columns.
func (df DataFrame) As(name string) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.Aliased{Input: input, Name: name}, nil
	})
}

// Union returns the rows of both, duplicates too. Their columns meet by place.
func (df DataFrame) Union(other DataFrame) DataFrame {
	return df.combine(other, func(left, right unresolved.Relation) unresolved.Relation {
		return &unresolved.SetOperation{Operator: "UNION", All: true, Inputs: []unresolved.Relation{left, right}}
	})
}

// UnionByName is Union with the columns meeting by name. With allowMissing, one that a side lacks is NULL there.
func (df DataFrame) UnionByName(other DataFrame, allowMissing bool) DataFrame {
	return df.combine(other, func(left, right unresolved.Relation) unresolved.Relation {
		return &unresolved.SetOperation{Operator: "UNION", All: true, ByName: true, AllowMissing: allowMissing, Inputs: []unresolved.Relation{left, right}}
	})
}

// Explode repeats each row for every element of an array or entry of a map, and adds that under the given names.
// With no names, those are col for an array, and key and value for a map.
func (df DataFrame) Explode(column any, names ...string) DataFrame {
	return df.explode(column, names, unresolved.InnerJoin)
}

// ExplodeOuter is Explode that keeps, with NULLs, a row whose array or map is empty or NULL.
func (df DataFrame) ExplodeOuter(column any, names ...string) DataFrame {
	return df.explode(column, names, unresolved.LeftJoin)
}

func (df DataFrame) explode(column any, names []string, kind unresolved.JoinKind) DataFrame {
	return df.thenWith([]Column{named(column)}, func(input unresolved.Relation, nodes []unresolved.Expr) unresolved.Relation {
		return &unresolved.Join{Kind: kind, Left: input, Right: &unresolved.Aliased{
			Input: &unresolved.TableFunction{Call: &unresolved.Call{Name: "explode", Args: nodes}}, Columns: append([]string(nil), names...),
		}}
	})
}

// OrderBy sorts the rows, in rising order unless a column says Desc.
func (df DataFrame) OrderBy(columns ...any) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		items := make([]unresolved.SortItem, len(columns))
		for i, column := range each(columns, named) {
			node, err := column.unordered()
			if err != nil {
				return nil, err
			}
			items[i] = unresolved.SortItem{Value: node, Descending: column.order.descending, NullsFirst: !column.order.nullsLast}
		}
		return &unresolved.Sort{Input: input, Order: items}, nil
	})
}

// Limit keeps the first n rows.
func (df DataFrame) Limit(n int) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.Limit{Input: input, Count: &unresolved.Constant{Type: types.Int, Value: int32(max(min(n, math.MaxInt32), -1))}}, nil
	})
}

// Sample keeps each row with a probability from 0 to 1. On static input, the same seed keeps the same rows.
func (df DataFrame) Sample(fraction float64, seed int64) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		if !(0 <= fraction && fraction <= 1) {
			return nil, fault.Script("INVALID_PARAMETER_VALUE", "the fraction of a sample is from 0 to 1, not %v", fraction)
		}
		return unresolved.Sample(unresolved.At{}, input, fraction, &unresolved.Constant{Type: types.BigInt, Value: seed}), nil
	})
}

// Distinct keeps the first of each set of equal rows.
func (df DataFrame) Distinct() DataFrame { return df.DropDuplicates() }

// DropDuplicates keeps the first row of each value of the named columns, or of all columns if none is named.
// A stream remembers each value for ever, unless its event time is among the columns.
func (df DataFrame) DropDuplicates(names ...string) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.Deduplicate{Input: input, Columns: names}, nil
	})
}

// DropDuplicatesWithinWatermark is DropDuplicates that forgets a value once the watermark has passed its first
// row's event time plus the watermark's delay.
func (df DataFrame) DropDuplicatesWithinWatermark(names ...string) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.Deduplicate{Input: input, Columns: names, WithinWatermark: true}, nil
	})
}

// WithWatermark makes a TIMESTAMP column the event time of a stream, whose rows may be up to delay out of order.
func (df DataFrame) WithWatermark(name string, delay time.Duration) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.WithWatermark{Input: input, Column: name, Delay: delay}, nil
	})
}

// GroupedData is rows in groups, for Agg or for a function of package groupstate.
type GroupedData session.Grouped

// GroupBy groups the rows that have equal keys. With no keys, all rows are one group.
func (df DataFrame) GroupBy(keys ...any) GroupedData { return df.group(unresolved.Plain, keys) }

// Rollup groups by all the keys, by all but the last, and so on down to none.
func (df DataFrame) Rollup(keys ...any) GroupedData { return df.group(unresolved.Rollup, keys) }

// Cube groups by every subset of the keys.
func (df DataFrame) Cube(keys ...any) GroupedData { return df.group(unresolved.Cube, keys) }

func (df DataFrame) group(kind unresolved.GroupingKind, keys []any) GroupedData {
	nodes, err := nodesOf(each(keys, named))
	df = df.then(func(input unresolved.Relation) (unresolved.Relation, error) { return input, err })
	return GroupedData(session.Frame(df).Group(kind, nodes))
}

// Agg returns a row for each group, with its keys and then the aggregates.
func (g GroupedData) Agg(aggregates ...Column) DataFrame {
	frame, kind, keys := session.Grouped(g).Parts()
	return DataFrame(frame).then(func(input unresolved.Relation) (unresolved.Relation, error) {
		nodes, err := nodesOf(aggregates)
		if err == nil && len(keys)+len(nodes) == 0 {
			err = fault.Script("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "there are neither keys nor aggregates")
		}
		return unresolved.Grouped(input, kind, keys, nodes), err
	})
}

// Count returns a row for each group, with its keys and its number of rows, named count.
func (g GroupedData) Count() DataFrame { return g.Agg(Count("*").As("count")) }

func project(input unresolved.Relation, items []unresolved.Expr) unresolved.Relation {
	return &unresolved.Project{Input: input, Items: items}
}
