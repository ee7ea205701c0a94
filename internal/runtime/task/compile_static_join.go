package task

import (
	"context"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/join"
)

// staticSide is a side of a join that is read whole before an epoch, and that all tasks probe in place.
type staticSide struct {
	query       logical.Node // the side's columns, then its keys, and then perhaps whether a row is eligible
	width, keys int
	refresh     time.Duration

	table  *join.Table
	loaded time.Time
	rows   *vec.Batch // if set, is given the table's rows
}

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

func (s *staticSide) isDue() bool {
	return s.table == nil || s.refresh > 0 && time.Since(s.loaded) >= s.refresh
}

// LoadStatics reads the static sides that have not been read, or are due to be read again. No epoch may be running.
func (g *Graph) LoadStatics(ctx context.Context) error {
	for _, s := range g.statics {
		if !s.isDue() {
			continue
		}
		all, err := Collect(ctx, g.Job, s.query)
		if err != nil {
			return err
		}
		var eligible *vec.Vector
		if len(all.Columns) > s.width+s.keys {
			eligible = all.Columns[s.width+s.keys]
		}
		rows := &vec.Batch{Columns: slices.Clone(all.Columns[:s.width]), Len: all.Len}
		if s.table, s.loaded = join.NewTable(rows, all.Columns[s.width:][:s.keys], eligible), time.Now(); s.rows != nil {
			*s.rows = *s.table.Rows()
		}
	}
	return nil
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
		own.rows = &vec.Batch{}
		spec := staticJoinSpec(n, parts, side, tables[1-side])
		spec.Pairs = side == join.Left
		if err := c.staticJoin(&logical.Values{Output: parts.Inputs[side].Columns(), Rows: own.rows}, spec, out); err != nil {
			return err
		}
	}
	return nil
}
