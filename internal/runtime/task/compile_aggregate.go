package task

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/aggregate"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

func (c *compiler) aggregate(n *logical.Aggregate, out builder) error {
	if c.share(n, out) {
		return nil
	}
	keys := expressionsOf(n.Keys)
	spec := aggregate.Spec{Keys: typesOf(keys), Emit: c.emission(n), EventTime: operator.NoEventTime}
	var read []expr.ColumnID
	run := n // which means the same
	if c.write.deadLetter != nil {
		run = n.WithArgumentsAhead()
	}
	for _, call := range run.Calls {
		spec.Calls = append(spec.Calls, call.Call)
		for _, e := range append(slices.Clip(call.Call.Args), call.Call.Filter) {
			if e != nil {
				read = append(read, e.Columns()...)
			}
		}
	}
	input := run.Input
	if slices.ContainsFunc(spec.Calls, func(call *agg.Call) bool { return call.Order() != agg.AnyOrder }) {
		var rowKey *logical.Column
		if input, rowKey = logical.InOrderOfArrival(input); rowKey != nil {
			spec.RowKey, read = rowKey.ID, append(read, rowKey.ID)
		}
	}
	carried := unchanged(pickColumns(input.Columns(), read))
	carry := func(key logical.Named) int {
		key.ID = expr.NewColumnID()
		carried = append(carried, key)
		return len(carried) - 1
	}
	described := c.describeAggregate(n)
	spec.Layout = state.Layout{Name: "groups", Columns: columnNames(described.Calls)}
	if key := eventTimeAmong(n.Keys); key >= 0 && spec.Emit != aggregate.EmitAll {
		spec.EventTime = carry(n.Keys[key])
		described.Traits = append(described.Traits, deploy.UntilWatermark)
	} else if key := n.ClockKey(); key >= 0 && spec.Emit != aggregate.EmitAll {
		spec.EventTime, spec.Layout.Clock = carry(n.Keys[key]), state.ProcessingTime
	} else if len(keys) > 0 && !n.Session && c.write.mode != connector.Changelog {
		spec.TTL, spec.Layout.Clock = c.StateTTL.Microseconds(), state.TimeToLive
	}
	c.write.evicts = c.write.evicts || spec.Emit != aggregate.EmitAll
	if spec.Emit == aggregate.EmitTouched && c.Continuous && !n.Session && len(c.write.Sink.Info.Key) == 0 {
		spec.Emit = aggregate.EmitAtOnce
	}

	s := &stage{operatorName: deploy.Aggregate, output: out, state: described}
	c.write.aggregations = append(c.write.aggregations, aggregation{n, s})
	s.newOperator = func(env operator.Env) operator.Keyed { return aggregate.New(env, spec) }
	if c.emitsChanges(n) {
		takesDeletes := c.retracts(n.Input)
		s.newOperator = func(env operator.Env) operator.Keyed { return aggregate.NewChanging(env, spec, takesDeletes) }
	}
	if n.Session {
		window := carry(n.Keys[0])
		spec.Layout = state.Layout{Name: "sessions", Columns: []string{"sessions"}, Clock: spec.Layout.Clock}
		keys, s.operatorName = keys[1:], deploy.Sessions
		s.newOperator = func(env operator.Env) operator.Keyed { return aggregate.NewSessions(env, spec, window) }
	}
	return c.keyed(s, n, feed{input, carried, keys})
}

func (c *compiler) emitsChanges(n *logical.Aggregate) bool {
	return c.write.mode == connector.Changelog && !n.Session && logical.IsStreaming(n)
}

func (c *compiler) describeAggregate(n *logical.Aggregate) *deploy.State {
	described, accumulator := &deploy.State{Keys: c.columns(n, n.Columns()[:len(n.Keys)])}, (*agg.Call).New
	if n.Session {
		accumulator = (*agg.Call).NewMergeable
	} else if c.emitsChanges(n) {
		accumulator, described.Traits = (*agg.Call).NewRetracting, append(takesDeletes(c.retracts(n.Input)), deploy.AsChanges)
	}
	for _, call := range n.Calls {
		described.Calls = append(described.Calls, describeCall(c.column(n, call.Column), call.Call, accumulator))
	}
	return described
}

func takesDeletes(does bool) []string {
	if does {
		return []string{deploy.TakesDeletes}
	}
	return nil
}

// columnNames returns a name of its own for the column of each call.
func columnNames(calls []deploy.Call) (names []string) {
	for i, call := range calls {
		if names = append(names, call.SQL); slices.Index(names, call.SQL) < i {
			names[i] += fmt.Sprint("#", i+1)
		}
	}
	return names
}

func (c *compiler) emission(n logical.Node) aggregate.Emit {
	switch {
	case c.wholeEachEpoch(n):
		return aggregate.EmitAll
	case c.write.mode == connector.Update:
		return aggregate.EmitTouched
	default:
		return aggregate.EmitClosed
	}
}

// aggregation is one that a write has a stage for.
type aggregation struct {
	node  *logical.Aggregate
	stage *stage
}

// share gives out the rows of an aggregation that the write already computes, if there is one like n.
// A chain belongs to one way through the plan, and a static part may run in a graph of its own.
// No option has a say, since options may change under a checkpoint, and the number of its tables may not.
func (c *compiler) share(n *logical.Aggregate, out builder) bool {
	place := slices.IndexFunc(c.write.aggregations, func(a aggregation) bool { return physical.SameRows(a.node, n) })
	if place < 0 || c.retracts(n) || !logical.IsStreaming(n) {
		return false
	}
	s := c.write.aggregations[place].stage
	s.output = teeTo([]builder{s.output, out})
	return true
}
