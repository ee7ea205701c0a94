package task

import (
	"context"

	lookuptable "github.com/mbatch-engine/mbatch/internal/connectors/lookup"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/lookup"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// lookupTable is a Lookup node, and what its operator asks once it is open.
type lookupTable struct {
	node *logical.Lookup
	spec *lookup.Spec
}

// lookup runs as one task, which waits far more than it works, so that its cache and its bound on requests are the query's.
func (c *compiler) lookup(n *logical.Lookup, out builder) error {
	input := n.Input.Columns()
	spec := &lookup.Spec{LookupOptions: lookuptable.WithDefaults(n.Options), Name: n.Name, Result: n.Result.Type, EveryRow: n.EveryRow, Log: c.Log}
	places := placesOf(input, n.Keys)
	for _, place := range places {
		spec.Keys = append(spec.Keys, logical.Fields(input)[place])
	}
	c.lookups = append(c.lookups, lookupTable{n, spec})
	s := &stage{operatorName: "lookup", output: out}
	s.newOperator = func(env operator.Env) operator.Keyed {
		return lookup.NewOperator(func() context.Context { return s.shards[0].ctx }, env.Out, spec, places)
	}
	return c.keyed(s, n, feed{n.Input, unchanged(input), nil})
}

func (g *Graph) openLookups(ctx context.Context) error {
	for _, table := range g.lookups {
		opened, err := table.node.Open(ctx, g.Zone)
		if err != nil {
			return err
		}
		table.spec.Lookup = opened
	}
	return nil
}
