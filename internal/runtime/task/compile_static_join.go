package task

import (
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/join"
)

func (c *compiler) addStatic(parts logical.JoinParts, side int) *staticSide {
	input := parts.Inputs[side]
	items, more := unchanged(input.Columns()), refs(parts.Keys[side])
	if parts.Eligible[side] != nil {
		more = append(more, parts.Eligible[side])
	}
	s := &staticSide{width: len(items), keys: len(parts.Keys[side]), refresh: logical.RefreshInterval(input)}
	for _, e := range more {
		items = append(items, logical.Named{Column: logical.Column{ID: expr.NewColumnID(), Type: e.Type}, Expr: e})
	}
	s.query, c.statics = &logical.Project{Input: input, Items: items}, append(c.statics, s)
	return s
}

func staticJoinSpec(n *logical.Join, parts logical.JoinParts, probe int, built *staticSide) join.StaticSpec {
	return join.StaticSpec{
		Spec:  joinSpec(n, parts.Residual, [2][]logical.Column{parts.Inputs[0].Columns(), parts.Inputs[1].Columns()}),
		Probe: probe, Keys: refs(parts.Keys[probe]), Eligible: parts.Eligible[probe], Single: n.Kind == logical.SingleJoin,
		Table: func() *join.Table { return built.table },
	}
}

func (c *compiler) staticJoin(input logical.Node, spec join.StaticSpec, out builder) error {
	return c.stateless(input, fanningOut(out), func(env operator.Env) operator.Output { return join.NewStatic(env, spec) })
}

// staticFullJoin reads each side once, and lets it probe the other: the left for pairs too, the right only to be padded.
func (c *compiler) staticFullJoin(n *logical.Join, parts logical.JoinParts, out builder) error {
	tables := [2]*staticSide{c.addStatic(parts, join.Left), c.addStatic(parts, join.Right)}
	for side, own := range tables {
		spec := staticJoinSpec(n, parts, side, tables[1-side])
		spec.Pairs = side == join.Left
		if err := c.staticJoin(own.scan(parts.Inputs[side].Columns()), spec, out); err != nil {
			return err
		}
	}
	return nil
}
