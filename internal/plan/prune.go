package plan

import (
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// prune returns a copy of n that has the needed columns, and computes few others.
func prune(n Node, needed idSet) Node {
	n = dropOutputs(n, needed)
	if union, ok := n.(*Union); ok {
		return pruneUnion(union, needed)
	}
	if join, ok := n.(*Join); ok {
		return pruneJoin(join, needed)
	}
	if view, ok := n.(*Shared); ok {
		return pruneShared(view, needed)
	}
	if len(n.Inputs()) == 0 {
		return n
	}
	reads := readsOf(n, needed)
	input := prune(n.Inputs()[0], reads)
	if is[*Window](n) || is[*Deduplicate](n) || is[*Sort](n) || is[*Over](n) || is[*Lookup](n) { // these copy or keep every column that they get
		input = narrow(input, slices.DeleteFunc(slices.Clone(input.Columns()), func(c Column) bool { return !reads[c.ID] }))
	}
	return withInputs(n, []Node{input})
}

func narrow(n Node, columns []Column) Node {
	if slices.Equal(IDs(n.Columns()), IDs(columns)) {
		return n
	}
	return &Project{Input: n, Items: passed(columns)}
}

// keep returns the items at the places of the needed columns.
func keep[T any](items []T, columns []Column, needed idSet) []T {
	var kept []T
	for i, item := range items {
		if needed[columns[i].ID] {
			kept = append(kept, item)
		}
	}
	return kept
}

// dropOutputs returns n without the columns that it computes and nothing needs.
func dropOutputs(n Node, needed idSet) Node {
	switch n := n.(type) {
	case *Scan:
		return &Scan{Table: n.Table, Output: keep(n.Output, n.Output, needed), Fields: keep(n.Fields, n.Output, needed),
			Metadata: keep(n.Metadata, n.Output[len(n.Fields):], needed)}
	case *Values:
		rows := &vec.Batch{Len: n.Rows.Len, Columns: keep(n.Rows.Columns, n.Output, needed)}
		return &Values{Output: keep(n.Output, n.Output, needed), Rows: rows}
	case *Project:
		return &Project{Input: n.Input, Items: keep(n.Items, n.Columns(), needed)}
	case *Expand:
		return &Expand{Input: n.Input, Output: keep(n.Output, n.Output, needed),
			Projections: mapped(n.Projections, func(row []*expr.Expr) []*expr.Expr { return keep(row, n.Output, needed) })}
	case *Generate:
		return edited(n, func(n *Generate) { n.Keep = keep(n.Keep, n.Columns(), needed) })
	case *Aggregate:
		// A stream's state must not depend on what is selected from it, which may change at a restart.
		if !IsStreaming(n) {
			return edited(n, func(n *Aggregate) { n.Calls = keep(n.Calls, n.Columns()[len(n.Keys):], needed) })
		}
	}
	return n
}

// readsOf returns what n needs of its input. It may also hold columns that n adds.
func readsOf(n Node, needed idSet) idSet {
	reads := idSet{}
	if !is[*Project](n) && !is[*Aggregate](n) && !is[*Expand](n) {
		reads = maps.Clone(needed)
	}
	for _, e := range exprsOf(n) {
		maps.Copy(reads, setOf(e.Columns()))
	}
	switch n := n.(type) {
	case *Watermark:
		reads[n.Column], reads[n.RecordTime] = true, true
		maps.Copy(reads, setOf(IDs(n.Row)))
	case *Upsert: // its state must not depend on what is selected from it
		reads = setOf(IDs(n.Input.Columns()))
	case *Lookup:
		maps.Copy(reads, setOf(n.Keys))
	case *Over:
		maps.Copy(reads, setOf(n.reads()))
	case *Sort:
		for _, key := range n.Keys {
			reads[key.Column] = true
		}
	case *Deduplicate:
		maps.Copy(reads, setOf(n.Keys))
		if time := eventTime(n.Input.Columns()); time != nil { // it says which rows are late, even if it is no key
			reads[time.ID] = true
		}
	}
	return reads
}

// eventTime returns the first column that the watermark bounds, or nil.
func eventTime(columns []Column) *Column {
	if at := slices.IndexFunc(columns, func(column Column) bool { return column.EventTime }); at >= 0 {
		return &columns[at]
	}
	return nil
}

func pruneUnion(n *Union, needed idSet) Node {
	return &Union{Output: keep(n.Output, n.Output, needed), Branches: mapped(n.Branches, func(branch Node) Node {
		columns := keep(branch.Columns(), n.Output, needed)
		return narrow(prune(branch, setOf(IDs(columns))), columns)
	})}
}
