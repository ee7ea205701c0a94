package physical

import (
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/changelog"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// Upsert keeps the current row of each key.
type Upsert changelog.UpsertSpec

// New makes the operator.
func (o Upsert) New(env operator.Env) operator.Keyed {
	return changelog.NewUpsert(env, changelog.UpsertSpec(o))
}

func (p *planner) upsert(n *logical.Upsert) Node {
	input := n.Input.Columns()
	keys := refsOf(input, n.Keys)
	spec := changelog.UpsertSpec{Keys: typesOf(keys), Columns: typesOf(refs(n.Columns())), Counted: n.Counted}
	spec.Layout.Name = "rows"
	for _, key := range n.Keys {
		spec.KeyPlaces = append(spec.KeyPlaces, logical.IndexOf(n.Columns(), key))
	}
	described := &deploy.State{Keys: p.columns(n.Input, columnsAt(input, n.Keys)), Sides: []deploy.Side{p.side(n.Input, n.Columns(), nil)}}
	spec.AtOnce, spec.Numbered = n.InOrder && logical.IsStreaming(n), n.InOrder && !logical.IsStreaming(n)
	s := &Stage{Kind: deploy.Upsert, State: described}
	carried := append(n.Columns(), input[logical.IndexOf(input, n.Deleted)])
	if n.Unavailable != 0 {
		carried = append(carried, input[logical.IndexOf(input, n.Unavailable)])
		for _, column := range n.Columns() {
			spec.Origins = append(spec.Origins, changelog.Origin{Name: column.Name, Places: n.Origins[column.ID]})
		}
	}
	s.Operator = Upsert(spec)
	p.keyed(s, n, feed{n.Input, logical.Passed(carried), keys})
	s.Sharded = s.Sharded && !n.InOrder // shards have no order among them
	return s
}
