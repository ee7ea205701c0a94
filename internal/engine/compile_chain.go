package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/plan"
)

// A chain is a stateful step that gets deletes, with all the steps under it that make them or pass them on.
// A delete has to find its insert, so the chain's state holds only as a whole, and only under the same filters.
// All of its tables therefore have one description of it in their meaning: an edit is refused, or empties them all.

// endsChain reports whether n keeps rows that its input may take back.
func (c *compiler) endsChain(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Aggregate, *plan.Over, *plan.Limit:
	case *plan.Join:
		if !n.OfStreams() {
			return false
		}
	default:
		return false
	}
	inputs := n.Inputs()
	if limit, ok := n.(*plan.Limit); ok && plan.SortUnder(limit) != nil { // the two are one step
		inputs = plan.SortUnder(limit).Inputs()
	}
	return slices.ContainsFunc(inputs, c.retracts)
}

// inChain returns a compiler for the chain that ends at n.
func (c *compiler) inChain(n plan.Node) *compiler {
	inner := *c
	inner.chain = ", with deletes passing through " + shortened(strings.Join(c.describeSteps(n), "; "))
	return &inner
}

// describeSteps describes the steps from n down that decide which rows are taken back, the lowest first.
func (c *compiler) describeSteps(n plan.Node) (steps []string) {
	if !c.retracts(n) {
		return nil
	}
	for _, input := range n.Inputs() {
		steps = append(steps, c.describeSteps(input)...)
	}
	switch n := n.(type) {
	case *plan.Filter:
		return append(steps, "WHERE "+newLineage().expression(n.Input, n.Condition))
	case *plan.Join:
		return append(steps, fmt.Sprintf("%s join on %s giving %s", n.Kind, describeCondition(n), describeSet(n)))
	case *plan.Aggregate:
		return append(steps, "groups "+describeAll(n, refs(n.Columns())))
	case *plan.Over:
		return append(steps, fmt.Sprintf("the first %d of %s", n.Limit, describeAll(n, refs(n.Columns()))))
	case *plan.Sort:
		return append(steps, describeAll(n, refs(n.Columns()))+" in order of "+describeOrder(n.Input, sortKeys(n.Columns(), n.Keys)))
	case *plan.Limit:
		return append(steps, fmt.Sprintf("LIMIT %d OFFSET %d", n.Count, n.Offset))
	case *plan.Upsert:
		return append(steps, "upserts of "+describeAll(n, refs(n.Columns()))+" by "+describeAll(n.Input, refsOf(n.Input.Columns(), n.Keys)))
	case *plan.Generate:
		return append(steps, fmt.Sprintf("rows of %s, outer %t", newLineage().expression(n.Input, n.Rows), n.Outer))
	case *plan.Union: // lineage follows only the first branch
		for _, branch := range n.Branches[1:] {
			if c.retracts(branch) {
				steps = append(steps, "UNION "+describeAll(branch, refs(branch.Columns())))
			}
		}
	}
	return steps
}

// describeSet describes the columns of n, in an order that does not depend on the query's.
func describeSet(n plan.Node) string {
	var columns []string
	for _, column := range n.Columns() {
		columns = append(columns, describeColumn(n, column.ID)+" "+column.Type.SQL())
	}
	slices.Sort(columns)
	return "(" + strings.Join(columns, ", ") + ")"
}
