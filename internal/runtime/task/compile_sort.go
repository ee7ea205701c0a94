package task

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/sort"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/window"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// belowProjections returns the first node from n down that may add or drop rows.
func belowProjections(n logical.Node) logical.Node {
	for {
		project, ok := n.(*logical.Project)
		if !ok {
			return n
		}
		n = project.Input
	}
}

// limitOn returns the Limit under n that keeps a bounded bounded range of the rows of sort, or nil.
func limitOn(sort *logical.Sort, n logical.Node) *logical.Limit {
	if limit, ok := n.(*logical.Limit); ok && logical.SortUnder(limit) == sort && limit.Count >= 0 && limit.Count <= math.MaxInt64-limit.Offset {
		return limit
	}
	for _, input := range n.Inputs() {
		if limit := limitOn(sort, input); limit != nil {
			return limit
		}
	}
	return nil
}

func (c *compiler) sort(n *logical.Sort, out builder) error {
	keys, columns, wanted := sortKeys(n.Columns(), n.Keys), typesOf(refs(n.Columns())), int64(-1)
	if limit := limitOn(n, c.root); limit != nil {
		if wanted = limit.Offset + limit.Count; c.retracts(n) {
			return c.rank(n, nil, n.Keys, nil, window.RankSpec{Function: "row_number", Skip: limit.Offset, Limit: wanted}, out)
		}
	}
	s := &stage{operatorName: "sort", output: out}
	s.newOperator = func(env operator.Env) operator.Keyed { return sort.New(env, columns, keys, wanted) }
	return c.keyed(s, n, feed{n.Input, unchanged(n.Columns()), nil})
}

func (c *compiler) limit(n *logical.Limit, out builder) error {
	if c.retracts(n) { // the sort under it keeps just its rows
		return c.compile(n.Input, out)
	}
	spec := sort.LimitSpec{Offset: n.Offset, Count: n.Count, EachEpoch: c.wholeEachEpoch(n)}
	if !logical.IsStreaming(n) && len(c.Writes) == 1 && belowProjections(c.root) == logical.Node(n) {
		spec.Reached = c.stopReading
	}
	s := &stage{operatorName: deploy.Limit, output: out, state: &deploy.State{}}
	s.newOperator = func(env operator.Env) operator.Keyed { return sort.NewLimit(env, spec) }
	return c.keyed(s, n, feed{n.Input, unchanged(n.Columns()), nil})
}
