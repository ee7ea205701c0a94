package dataframe

import (
	"math"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// Column is an expression over the rows of a DataFrame. It is immutable, and carries its first error.
type Column struct {
	node  unresolved.Expr
	err   error
	order direction
}

// direction is how a Column sorts. The zero direction is that of a Column that does not say.
type direction struct{ chosen, descending, nullsLast bool }

func failed(format string, args ...any) Column {
	return Column{err: fault.Script("INVALID_PARAMETER_VALUE", format, args...)}
}

// unordered returns the expression of c, whatever its order.
func (c Column) unordered() (unresolved.Expr, error) {
	if c.node == nil && c.err == nil {
		return nil, fault.Script("INVALID_PARAMETER_VALUE", "a Column is empty").WithHint("Make it with Col, Lit, Expr or another function.")
	}
	return c.node, c.err
}

func nodesOf(columns []Column) (nodes []unresolved.Expr, err error) {
	nodes = make([]unresolved.Expr, len(columns))
	for i, c := range columns {
		if nodes[i], err = c.unordered(); err != nil {
			return nil, err
		}
		if c.order.chosen {
			return nil, fault.Script("INVALID_PARAMETER_VALUE", "Asc, Desc, NullsFirst and NullsLast are only for the whole of a column of OrderBy")
		}
	}
	return nodes, nil
}

func each[T any](items []T, convert func(T) Column) []Column {
	columns := make([]Column, len(items))
	for i, item := range items {
		columns[i] = convert(item)
	}
	return columns
}

// derive returns the column that build makes of the expressions of others, or the first of their errors.
func derive(from []Column, build func([]unresolved.Expr) unresolved.Expr) Column {
	nodes, err := nodesOf(from)
	if err != nil {
		return Column{err: err}
	}
	return Column{node: build(nodes)}
}

func (c Column) wrap(build func(unresolved.Expr) unresolved.Expr) Column {
	return derive([]Column{c}, func(nodes []unresolved.Expr) unresolved.Expr { return build(nodes[0]) })
}

// named reads a parameter that is a Column or a column's name.
func named(column any) Column {
	switch column := column.(type) {
	case Column:
		return column
	case string:
		return Col(column)
	case []string, []Column:
		return failed("a %T is not one column: pass the columns as a []any, followed by three dots", column)
	default:
		return failed("a column is a Column or a name, not %T: for a constant, use Lit", column)
	}
}

// Col returns the column of a name, in any letter case. As in Spark, "a.b" is field b of the struct a or column b
// of the DataFrame a, "*" is all columns, and backquotes enclose a name that has a dot.
func Col(name string) Column {
	if name == "*" {
		return Column{node: &unresolved.Star{}}
	}
	path, isStar := strings.CutSuffix(name, ".*")
	parts := splitName(path)
	switch {
	case parts == nil:
		return failed("%q is not a column's name: put backquotes around each part that has a dot", name)
	case isStar:
		return Column{node: &unresolved.Star{Qualifier: parts}}
	default:
		return Column{node: &unresolved.Name{Parts: parts}}
	}
}

// splitName returns the parts of a dotted name, or nil if it is malformed.
func splitName(name string) []string {
	parts, start, quoted := []string{}, 0, false
	for i := range len(name) + 1 {
		if i < len(name) && name[i] == '`' {
			quoted = !quoted
		} else if i == len(name) || name[i] == '.' && !quoted {
			part := name[start:i]
			if len(part) >= 2 && part[0] == '`' && part[len(part)-1] == '`' {
				part = strings.ReplaceAll(part[1:len(part)-1], "``", "`")
			}
			parts, start = append(parts, part), i+1
		}
	}
	if quoted || slices.Contains(parts, "") {
		return nil
	}
	return parts
}

// Lit returns a constant, which is NULL for nil. A Go int is an INT if it fits in one, as a number in SQL is.
// A Column is returned as it is.
func Lit(value any) Column {
	if column, ok := value.(Column); ok {
		return column
	}
	if n, ok := value.(int); ok && math.MinInt32 <= n && n <= math.MaxInt32 {
		value = int32(n)
	}
	t, boxed, err := gotype.Box(value)
	return Column{node: &unresolved.Constant{Type: t, Value: boxed}, err: err}
}

// Expr returns an expression written in SQL, as in Expr("transform(xs, x -> x + 1) AS ys").
func Expr(text string) Column {
	node, err := sql.ParseExpr(text)
	return Column{node: node, err: err}
}

// Call applies any function by its name: built in or registered, scalar, aggregate or generator.
// A string among the arguments is a literal, as in Call("split", Col("tags"), ",").
func Call(function string, args ...any) Column {
	return call(strings.ToLower(function), each(args, Lit)...)
}

func call(function string, args ...Column) Column {
	return derive(args, func(nodes []unresolved.Expr) unresolved.Expr { return &unresolved.Call{Name: function, Args: nodes} })
}

// As names the column. A generator takes a name for each of its columns.
func (c Column) As(name string, more ...string) Column {
	return c.wrap(func(node unresolved.Expr) unresolved.Expr {
		if alias, ok := node.(*unresolved.Alias); ok {
			node = alias.Value
		}
		return &unresolved.Alias{Value: node, Names: append([]string{name}, more...)}
	})
}

// Cast converts to a SQL type, such as "DECIMAL(10,2)". A value that does not convert stops the query.
func (c Column) Cast(sqlType string) Column { return c.cast(sqlType, false) }

// TryCast is Cast that gives NULL for a value that does not convert.
func (c Column) TryCast(sqlType string) Column { return c.cast(sqlType, true) }

func (c Column) cast(sqlType string, try bool) Column {
	t, err := types.Parse(sqlType)
	if err != nil {
		return Column{err: err}
	}
	return c.wrap(func(node unresolved.Expr) unresolved.Expr { return &unresolved.Cast{Value: node, Type: t, Try: try} })
}

// Field returns a field of a struct. It is Spark's getField.
func (c Column) Field(name string) Column {
	return c.wrap(func(node unresolved.Expr) unresolved.Expr { return &unresolved.Field{Value: node, Name: name} })
}

// Item returns an element of an array, counted from 0, or the value of a map's key. It is Spark's getItem.
func (c Column) Item(key any) Column { return Call("[]", c, key) }

// Asc sorts in rising order, with NULLs first.
func (c Column) Asc() Column { return c.sorted(false, false) }

// Desc sorts in falling order, with NULLs last.
func (c Column) Desc() Column { return c.sorted(true, true) }

// NullsFirst follows Asc or Desc, and puts NULLs before the other values.
func (c Column) NullsFirst() Column { return c.sorted(c.order.descending, false) }

// NullsLast follows Asc or Desc, and puts NULLs after the other values.
func (c Column) NullsLast() Column { return c.sorted(c.order.descending, true) }

func (c Column) sorted(descending, nullsLast bool) Column {
	c.order = direction{true, descending, nullsLast}
	return c
}

// When starts a CASE: value where the condition is true. More When can follow, and Otherwise; without that, NULL.
func When(condition Column, value any) Column { return Call("case", condition, value) }

// When adds a branch to a CASE that the function When started.
func (c Column) When(condition Column, value any) Column {
	return c.extendCase("When", condition, Lit(value))
}

// Otherwise ends a CASE with the value of the rows that no When took.
func (c Column) Otherwise(value any) Column { return c.extendCase("Otherwise", Lit(value)) }

func (c Column) extendCase(method string, more ...Column) Column {
	open, ok := c.node.(*unresolved.Call)
	if c.err == nil && (!ok || open.Name != "case" || len(open.Args)%2 != 0) {
		return failed("%s can only follow When", method)
	}
	return derive(append([]Column{c}, more...), func(nodes []unresolved.Expr) unresolved.Expr {
		return &unresolved.Call{Name: "case", Args: slices.Concat(open.Args, nodes[1:])}
	})
}
