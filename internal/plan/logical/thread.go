package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Thread returns n with the column that origin adds somewhere below it, handed up through the stateless steps between.
// If there is none, the column is nil. inWindow, if set, gives its value in each of a row's sliding windows.
func Thread(n Node, origin func(Node) (Node, *Column), inWindow func(*Window, *expr.Expr) *expr.Expr) (Node, *Column) {
	if found, column := origin(n); column != nil {
		return found, column
	}
	if union, ok := n.(*Union); ok {
		return threadUnion(union, func(branch Node) (Node, *Column) { return Thread(branch, origin, inWindow) })
	}
	if join, ok := n.(*Join); ok {
		return threadJoin(join, func(input Node) (Node, *Column) { return Thread(input, origin, inWindow) })
	}
	if !HandsOn(n) {
		return n, nil
	}
	input, column := Thread(n.Inputs()[0], origin, inWindow)
	if column == nil {
		return n, nil
	}
	switch n := n.WithInputs([]Node{input}).(type) {
	case *Project:
		n.Items = append(slices.Clip(n.Items), Named{*column, column.Ref()})
		return n, column
	case *Generate:
		n.Keep = append(slices.Clip(n.Keep), column.ID)
		return n, column
	case *Expand:
		n.Output = append(slices.Clip(n.Output), NewColumn("", column.Type))
		n.Projections = each.Map(n.Projections, func(row []*expr.Expr) []*expr.Expr {
			return append(slices.Clip(row), column.Ref())
		})
		return n, &n.Output[len(n.Output)-1]
	case *Window:
		if inWindow != nil && n.Size != n.Slide {
			return Added(n, column.Name, inWindow(n, column.Ref()))
		}
		return n, column
	default:
		return n, column
	}
}

// HandsOn reports whether thread can take a column through n.
func HandsOn(n Node) bool {
	switch n := n.(type) {
	case *Filter, *Project, *Window, *Generate, *Expand, *Lookup, *Watermark, *Union:
		return true
	case *Join:
		return !n.OfStreams()
	default:
		return false
	}
}

func threadUnion(n *Union, threadBranch func(Node) (Node, *Column)) (Node, *Column) {
	branches, columns := make([]Node, len(n.Branches)), make([]*Column, len(n.Branches))
	var output *Column
	for i, branch := range n.Branches {
		if branches[i], columns[i] = threadBranch(branch); columns[i] != nil {
			output = new(NewColumn("", columns[i].Type))
		}
	}
	if output == nil {
		return n, nil
	}
	for i, branch := range n.Branches {
		value := expr.Literal(output.Type, nil)
		if columns[i] != nil {
			value = columns[i].Ref()
		}
		branches[i] = &Project{Input: branches[i], Items: append(Passed(branch.Columns()), NewNamed("", value))}
	}
	return &Union{Branches: branches, Output: append(slices.Clip(n.Output), *output)}, output
}

// threadJoin hands a column up through a join of a stream to a static table. See thread.
func threadJoin(n *Join, threadInput func(Node) (Node, *Column)) (Node, *Column) {
	inputs := n.Inputs()
	if side := slices.IndexFunc(inputs, IsStreaming); side >= 0 && !n.OfStreams() {
		var column *Column
		if inputs[side], column = threadInput(inputs[side]); column != nil {
			return n.WithInputs(inputs), column
		}
	}
	return n, nil
}
