package task

import (
	"context"

	lookuptable "github.com/mbatch-engine/mbatch/internal/connectors/lookup"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/lookup"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// lookupTable is a Lookup node, and what its operator asks once it is open.
type lookupTable struct {
	node *logical.Lookup
	spec *lookup.Spec
}

func (c *compiler) lookup(s *stage, n *physical.Lookup) {
	spec := &lookup.Spec{LookupOptions: lookuptable.WithDefaults(n.Options), Name: n.Name, Result: n.Result.Type, EveryRow: n.EveryRow, Log: c.Log}
	for _, place := range n.Places {
		spec.Keys = append(spec.Keys, logical.Fields(n.Input.Columns())[place])
	}
	c.lookups = append(c.lookups, lookupTable{n.Lookup, spec})
	s.newOperator = func(env operator.Env) operator.Keyed {
		return lookup.NewOperator(func() context.Context { return s.shards[0].ctx }, env.Out, spec, n.Places)
	}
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
