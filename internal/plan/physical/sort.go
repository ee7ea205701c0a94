package physical

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/sort"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/window"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// Sort orders the rows of an epoch.
type Sort struct {
	Columns []*types.Type
	Keys    []operator.SortKey
	Wanted  int64 // how many of the first rows, or -1 for all
}

// New makes the operator.
func (o Sort) New(env operator.Env) operator.Keyed { return sort.New(env, o.Columns, o.Keys, o.Wanted) }

// Limit counts rows off.
type Limit struct {
	sort.LimitSpec
	// EndsQuery says that nothing more need be read once the count is reached.
	EndsQuery bool
}

// New makes the operator.
func (o Limit) New(env operator.Env) operator.Keyed { return sort.NewLimit(env, o.LimitSpec) }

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

// limitOn returns the Limit under n that keeps a bounded range of the rows of sort, or nil.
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

func (p *planner) sort(n *logical.Sort) Node {
	keys, columns, wanted := sortKeys(n.Columns(), n.Keys), typesOf(refs(n.Columns())), int64(-1)
	if limit := limitOn(n, p.root); limit != nil {
		if wanted = limit.Offset + limit.Count; p.retracts(n) {
			s := p.rank(n, nil, n.Keys, nil, window.RankSpec{Function: "row_number", Skip: limit.Offset, Limit: wanted})
			s.computes = []logical.Node{limit, n}
			return s
		}
	}
	s := &Stage{Kind: "sort"}
	s.Operator = Sort{columns, keys, wanted}
	return p.keyed(s, n, feed{n.Input, logical.Passed(n.Columns()), nil})
}

func (p *planner) limit(n *logical.Limit) Node {
	if p.retracts(n) { // the sort under it keeps just its rows
		return p.plan(n.Input)
	}
	spec := sort.LimitSpec{Offset: n.Offset, Count: n.Count, EachEpoch: p.wholeEachEpoch(n)}
	endsQuery := !logical.IsStreaming(n) && len(p.inserts) == 1 && belowProjections(p.root) == logical.Node(n)
	s := &Stage{Kind: deploy.Limit, State: &deploy.State{}}
	s.Operator = Limit{spec, endsQuery}
	p.keyed(s, n, feed{n.Input, logical.Passed(n.Columns()), nil})
	if n.Count > 0 && n.Count <= math.MaxInt64-n.Offset {
		pushLimit(s.Exchanges[0].Inputs()[0], n.Offset+n.Count)
	}
	return s
}
