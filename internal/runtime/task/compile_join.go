package task

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/join"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

func (c *compiler) join(n *logical.Join, out builder) error {
	switch parts := n.Parts(c.write.mode); {
	case n.OfStreams():
		return c.streamJoin(n, parts, out)
	case n.Kind == logical.FullJoin:
		return c.staticFullJoin(n, parts, out)
	default:
		built := n.Built()
		spec := staticJoinSpec(n, parts, 1-built, c.addStatic(parts, built))
		return c.staticJoin(parts.Inputs[1-built], spec, out)
	}
}

// joinSpec describes what n emits, of rows that start with the given columns.
func joinSpec(n *logical.Join, residual *expr.Expr, columns [2][]logical.Column) join.Spec {
	spec := join.Spec{Pairs: n.Kind.Pairs(), Residual: residual}
	for side, own := range columns {
		spec.Sides[side] = join.Side{Columns: logical.IDs(own), Types: typesOf(refs(own)), Unmatched: n.Kind.KeepsUnmatched(side)}
	}
	spec.Sides[join.Left].Matched = n.Kind == logical.SemiJoin || n.Kind == logical.MarkJoin
	for _, column := range n.Columns() {
		source := join.Column{Side: join.Mark}
		for side, own := range columns {
			if place := logical.IndexOf(own, column.ID); place >= 0 {
				source = join.Column{Side: side, Place: place}
			}
		}
		spec.Output = append(spec.Output, source)
	}
	return spec
}

func (c *compiler) streamJoin(n *logical.Join, parts logical.JoinParts, out builder) error {
	spec := join.StreamSpec{
		Keys: typesOf(refs(parts.Keys[join.Left])), Low: math.MinInt64, High: math.MaxInt64,
		Deletes: n.GetsDeletes(c.write.mode),
	}
	if t := parts.Time; t != nil {
		spec.Low, spec.High, spec.Lag = t.Low, t.High, t.Lag()
		c.write.evicts = c.write.evicts || t.Evicts != [2]bool{}
	}
	stored := storedColumns(n, parts)
	spec.Spec = joinSpec(n, parts.Residual, stored)
	var feeds [2]feed
	for side := range feeds {
		feeds[side], spec.Stored[side] = c.joinFeed(n, parts, side, stored[side])
	}
	spec.Stored[join.Left].Layout.Name, spec.Stored[join.Right].Layout.Name = "left rows", "right rows"
	s := &stage{operatorName: deploy.Join, output: out, state: c.describeJoin(n, parts, spec, stored)}
	s.newOperator = func(env operator.Env) operator.Keyed { return join.NewStream(env, spec) }
	if n.Temporal != nil {
		s.operatorName = deploy.TemporalJoin
		s.newOperator = func(env operator.Env) operator.Keyed { return join.NewTemporal(env, spec) }
	}
	if parts.Residual != nil {
		if err := c.isolatePairs(s, stored); err != nil {
			return err
		}
	}
	return c.keyed(s, n, feeds[:]...)
}

// joinFeed returns what a side sends to the join, which starts with its stored columns, and how that is kept.
func (c *compiler) joinFeed(n *logical.Join, parts logical.JoinParts, side int, stored []logical.Column) (feed, join.StoredSide) {
	f := feed{node: parts.Inputs[side], carried: unchanged(stored), keys: refs(parts.Keys[side])}
	carry := func(column logical.Column, e *expr.Expr) int {
		if place := slices.IndexFunc(f.carried, func(item logical.Named) bool { return item.ID == column.ID }); place >= 0 {
			return place
		}
		f.carried = append(f.carried, logical.Named{Column: column, Expr: e})
		return len(f.carried) - 1
	}
	carryTest := func(e *expr.Expr) int {
		if e == nil {
			return join.Absent
		}
		return carry(logical.Column{ID: expr.NewColumnID(), Type: e.Type}, e)
	}
	s := join.StoredSide{
		Eligible: carryTest(parts.Eligible[side]), HasKeys: carryTest(parts.HasKeys[side]),
		EventTime: operator.NoEventTime, Time: join.Absent, Order: join.ByArrival,
	}
	columns := f.node.Columns()
	if t := parts.Time; t != nil {
		s.Order, s.Time, s.Evicts, s.Hold = join.ByTime, carry(t.Of[side], t.Of[side].Ref()), t.Evicts[side], t.Hold[side]
		columns = append([]logical.Column{t.Of[side]}, columns...)
	} else if n.GetsDeletes(c.write.mode) || side == join.Right && !n.Kind.Pairs() {
		s.Order = join.ByValue
	}
	isVersions := n.Temporal != nil && side == join.Right
	if !s.Evicts && !isVersions {
		s.TTL, s.Layout.Clock = c.StateTTL.Microseconds(), state.TimeToLive
	}
	// Spark drops late rows even where it evicts nothing. In the modes in which it has no joins, there is no reason to.
	dropsLate := c.write.mode == connector.Append || parts.Time != nil && parts.Time.Evicts != [2]bool{}
	if place := slices.IndexFunc(columns, func(c logical.Column) bool { return c.EventTime }); place >= 0 && dropsLate && !isVersions {
		s.EventTime = carry(columns[place], columns[place].Ref())
	}
	return f, s
}

// storedColumns returns those that the output and the residual read.
func storedColumns(n *logical.Join, parts logical.JoinParts) (stored [2][]logical.Column) {
	read := logical.IDs(n.Columns())
	if parts.Residual != nil {
		read = append(read, parts.Residual.Columns()...)
	}
	for side, input := range parts.Inputs {
		stored[side] = pickColumns(input.Columns(), read)
	}
	return stored
}

func (c *compiler) describeJoin(n *logical.Join, parts logical.JoinParts, spec join.StreamSpec, stored [2][]logical.Column) *deploy.State {
	described := &deploy.State{Traits: []string{string(n.Kind) + " join"}}
	for i, left := range parts.Keys[join.Left] {
		key := c.field(func(l *logical.Lineage) logical.Term {
			return logical.Equality(l.Column(parts.Inputs[0], left.ID), l.Column(parts.Inputs[1], parts.Keys[1][i].ID))
		})
		key.Type = left.Type.SQL()
		described.Keys = append(described.Keys, key)
	}
	for i, input := range parts.Inputs {
		side := c.side(input, stored[i], nil)
		for place, column := range stored[i] {
			side.Rows[place].Decides = parts.Residual != nil && slices.Contains(parts.Residual.Columns(), column.ID)
		}
		if parts.Time != nil {
			side.Order = []deploy.Field{c.column(input, parts.Time.Of[i])}
		} else {
			described.Traits = append(described.Traits, deploy.JoinOrder(i, string(spec.Stored[i].Order)))
		}
		described.Sides = append(described.Sides, side)
	}
	if n.Kind != logical.InnerJoin && c.retracts(n) { // what it must take back depends on all of its condition
		described.Guards = c.conditions(n, func(step logical.Node) bool { return step == n })
	}
	return described
}
