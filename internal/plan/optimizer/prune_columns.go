package optimizer

import (
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// prune returns a copy of n that has the needed columns, and computes few others.
func prune(n logical.Node, needed logical.ColumnSet) logical.Node {
	n = dropOutputs(n, needed)
	if union, ok := n.(*logical.Union); ok {
		return pruneUnion(union, needed)
	}
	if join, ok := n.(*logical.Join); ok {
		return pruneJoin(join, needed)
	}
	if view, ok := n.(*logical.Shared); ok {
		return pruneShared(view, needed)
	}
	if len(n.Inputs()) == 0 {
		return n
	}
	reads := readsOf(n, needed)
	input := prune(n.Inputs()[0], reads)
	if logical.Is[*logical.Window](n) || logical.Is[*logical.Deduplicate](n) || logical.Is[*logical.Sort](n) || logical.Is[*logical.Over](n) || logical.Is[*logical.Lookup](n) { // these copy or keep every column that they get
		input = logical.Narrow(input, slices.DeleteFunc(slices.Clone(input.Columns()), func(c logical.Column) bool { return !reads[c.ID] }))
	}
	return n.WithInputs([]logical.Node{input})
}

// dropOutputs returns n without the columns that it computes and nothing needs.
func dropOutputs(n logical.Node, needed logical.ColumnSet) logical.Node {
	switch n := n.(type) {
	case *logical.Scan:
		return &logical.Scan{Table: n.Table, Output: logical.Keep(n.Output, n.Output, needed), Fields: logical.Keep(n.Fields, n.Output, needed),
			Metadata: logical.Keep(n.Metadata, n.Output[len(n.Fields):], needed)}
	case *logical.Values:
		rows := &vec.Batch{Len: n.Rows.Len, Columns: logical.Keep(n.Rows.Columns, n.Output, needed)}
		return &logical.Values{Output: logical.Keep(n.Output, n.Output, needed), Rows: rows}
	case *logical.Project:
		return &logical.Project{Input: n.Input, Items: logical.Keep(n.Items, n.Columns(), needed)}
	case *logical.Expand:
		return &logical.Expand{Input: n.Input, Output: logical.Keep(n.Output, n.Output, needed),
			Projections: each.Map(n.Projections, func(row []*expr.Expr) []*expr.Expr { return logical.Keep(row, n.Output, needed) })}
	case *logical.Generate:
		return logical.Edited(n, func(n *logical.Generate) { n.Keep = logical.Keep(n.Keep, n.Columns(), needed) })
	case *logical.Aggregate:
		// A stream's state must not depend on what is selected from it, which may change at a restart.
		if !logical.IsStreaming(n) {
			return logical.Edited(n, func(n *logical.Aggregate) { n.Calls = logical.Keep(n.Calls, n.Columns()[len(n.Keys):], needed) })
		}
	}
	return n
}

// readsOf returns what n needs of its input. It may also hold columns that n adds.
func readsOf(n logical.Node, needed logical.ColumnSet) logical.ColumnSet {
	reads := logical.ColumnSet{}
	if !logical.Is[*logical.Project](n) && !logical.Is[*logical.Aggregate](n) && !logical.Is[*logical.Expand](n) {
		reads = maps.Clone(needed)
	}
	for _, e := range logical.ExprsOf(n) {
		maps.Copy(reads, logical.SetOf(e.Columns()))
	}
	if reader, ok := n.(logical.Reader); ok {
		maps.Copy(reads, logical.SetOf(reader.Reads()))
	}
	return reads
}

func pruneUnion(n *logical.Union, needed logical.ColumnSet) logical.Node {
	return &logical.Union{Output: logical.Keep(n.Output, n.Output, needed), Branches: each.Map(n.Branches, func(branch logical.Node) logical.Node {
		columns := logical.Keep(branch.Columns(), n.Output, needed)
		return logical.Narrow(prune(branch, logical.SetOf(logical.IDs(columns))), columns)
	})}
}

// pruneJoin returns a copy of n that emits only the needed columns, of inputs that have only those that it reads.
func pruneJoin(n *logical.Join, needed logical.ColumnSet) logical.Node {
	reads := readsOf(n, needed)
	pruned := n.WithInputs(each.Map(n.Inputs(), func(input logical.Node) logical.Node {
		input = prune(input, reads)
		return logical.Narrow(input, logical.Keep(input.Columns(), input.Columns(), reads))
	})).(*logical.Join)
	pruned.Unread = nil
	unread := logical.ColumnSet{}
	for _, column := range pruned.Columns() {
		unread[column.ID] = !needed[column.ID]
	}
	pruned.Unread = unread
	return pruned
}

// pruneShared notes what one reader needs, and returns just that.
func pruneShared(n *logical.Shared, needed logical.ColumnSet) logical.Node {
	columns := logical.Keep(n.Columns(), n.Columns(), needed)
	maps.Copy(n.Needed, logical.SetOf(logical.IDs(columns)))
	return &logical.Project{Input: n, Items: logical.Passed(columns)}
}
