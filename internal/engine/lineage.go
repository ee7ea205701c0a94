package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/expr/agg"
	"github.com/mbatch-engine/mbatch/internal/operator"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/text"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// State is known by what it means: the expressions behind it, traced down to the sources' own columns. So filters,
// aliases and other columns can change under a checkpoint, and a changed key or argument is noticed.
// Checkpoints store these texts, which makes their form a part of the format.

// longestDescription keeps a text that doubles with each projection in bounds.
const longestDescription = 400

type lineage struct {
	known  map[expr.ColumnID]string
	params int
}

func newLineage() *lineage { return &lineage{known: map[expr.ColumnID]string{}} }

func describeColumn(n plan.Node, id expr.ColumnID) string { return newLineage().column(n, id) }

// describeAll describes expressions over the output of n, with their types.
func describeAll(n plan.Node, expressions []*expr.Expr) string {
	l, parts := newLineage(), make([]string, len(expressions))
	for i, e := range expressions {
		parts[i] = l.expression(n, e) + " " + e.Type.SQL()
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func describeCall(input plan.Node, call *agg.Call) string {
	description := call.Name + describeAll(input, call.Args)
	if call.Distinct {
		description += " DISTINCT"
	}
	if call.IgnoreNulls {
		description += " IGNORE NULLS"
	}
	if call.Filter != nil {
		description += " FILTER (" + newLineage().expression(input, call.Filter) + ")"
	}
	return description
}

func describeOrder(n plan.Node, order []operator.SortKey) string {
	parts := make([]string, len(order))
	for i, key := range order {
		parts[i] = describeColumn(n, n.Columns()[key.Column].ID)
		if key.Descending {
			parts[i] += " DESC"
		}
		if key.NullsFirst && key.Descending {
			parts[i] += " NULLS FIRST"
		} else if !key.NullsFirst && !key.Descending {
			parts[i] += " NULLS LAST"
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func describeCondition(n *plan.Join) string {
	if n.Condition == nil {
		return "TRUE"
	}
	return newLineage().expression(&plan.Join{Kind: plan.InnerJoin, Left: n.Left, Right: n.Right}, n.Condition)
}

func describeOrigin(feeds []feed, sink string) (origin checkpoint.Origin) {
	var filters []string
	var visit func(plan.Node)
	visit = func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			origin.Sources = append(origin.Sources, n.Table.Info.Description)
		case *plan.Filter:
			filters = append(filters, newLineage().expression(n.Input, n.Condition))
		}
		for _, input := range n.Inputs() {
			visit(input)
		}
	}
	for _, f := range feeds {
		visit(f.node)
	}
	origin.Sources = slices.Compact(slices.Sorted(slices.Values(origin.Sources)))
	origin.Digest = fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprintf("%q %q %q", origin.Sources, filters, sink)))
	return origin
}

func (l *lineage) expression(n plan.Node, e *expr.Expr) string {
	switch {
	case e.Op == expr.OpColumn:
		return l.column(n, e.Column)
	case e.Op == expr.OpLiteral && e.Value == nil:
		return "NULL"
	case e.Op == expr.OpLiteral:
		return shortened(fmt.Sprintf("%q", text.Append(nil, vec.Of(e.Type, e.Value), 0, time.UTC)))
	}
	for _, param := range e.Params {
		l.params++
		l.known[param] = fmt.Sprint("$", l.params)
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = l.expression(n, arg)
	}
	if strings.HasSuffix(e.Name, "cast") {
		args = append(args, e.Type.SQL())
	}
	return shortened(e.Name + "(" + strings.Join(args, ", ") + ")")
}

func shortened(description string) string {
	if len(description) <= longestDescription {
		return description
	}
	return fmt.Sprintf("%s...%016x", strings.ToValidUTF8(description[:longestDescription/2], ""), xxh3.HashString(description))
}

func (l *lineage) column(n plan.Node, id expr.ColumnID) string {
	description, ok := l.known[id]
	if !ok {
		description = l.trace(n, id)
		l.known[id] = description
	}
	return description
}

func (l *lineage) trace(n plan.Node, id expr.ColumnID) string {
	for _, input := range n.Inputs() {
		if plan.IndexOf(input.Columns(), id) >= 0 {
			return l.trace(input, id)
		}
	}
	place := plan.IndexOf(n.Columns(), id)
	switch n := n.(type) {
	case *plan.Scan:
		if place >= len(n.Fields) {
			return "METADATA " + n.Metadata[place-len(n.Fields)]
		}
		return strings.ToLower(n.Table.Fields[n.Fields[place]].Name)
	case *plan.Project:
		return l.expression(n.Input, n.Items[place].Expr)
	case *plan.Window:
		micros := func(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
		return fmt.Sprintf("window(%s, %v, %v, %v)", l.expression(n.Input, n.Time), micros(n.Size), micros(n.Slide), micros(n.Offset))
	case *plan.Expand:
		var sets []string
		for _, projection := range n.Projections {
			sets = append(sets, l.expression(n.Input, projection[place]))
		}
		return shortened("sets(" + strings.Join(sets, ", ") + ")")
	case *plan.Generate:
		return fmt.Sprintf("field %d of %s", place-len(n.Keep)+1, l.expression(n.Input, n.Rows))
	case *plan.Aggregate:
		if place < len(n.Keys) {
			return l.expression(n.Input, n.Keys[place].Expr)
		}
		return shortened(describeCall(n.Input, n.Calls[place-len(n.Keys)].Call))
	case *plan.Over:
		call := n.Calls[place-len(n.Input.Columns())]
		if call.Aggregate != nil {
			call.Function = call.Aggregate.Name
		}
		return shortened(call.Function + describeAll(n.Input, refsOf(n.Input.Columns(), call.Args)) + " OVER " +
			describeAll(n.Input, refsOf(n.Input.Columns(), n.Partition)) + " in order of " +
			describeOrder(n.Input, sortKeys(n.Input.Columns(), n.Order)))
	case *plan.Union: // by its first branch, so that more can be added
		return l.column(n.Branches[0], n.Branches[0].Columns()[place].ID)
	default:
		return strings.ToLower(n.Columns()[place].Name)
	}
}
