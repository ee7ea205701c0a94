package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/expr/agg"
	"github.com/mbatch-engine/mbatch/internal/operator"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func (c *compiler) aggregate(n *plan.Aggregate, out builder) error {
	if c.share(n, out) {
		return nil
	}
	keys := expressionsOf(n.Keys)
	spec := operator.AggregateSpec{Keys: typesOf(keys), Emit: c.emission(n), EventTime: operator.NoEventTime}
	var read []expr.ColumnID
	run := n // which means the same
	if c.write.deadLetter != nil {
		run = n.WithArgumentsAhead()
	}
	for i, call := range run.Calls {
		spec.Calls = append(spec.Calls, call.Call)
		spec.Layout.Columns = append(spec.Layout.Columns, describeCall(n.Input, n.Calls[i].Call))
		for _, e := range append(slices.Clip(call.Call.Args), call.Call.Filter) {
			if e != nil {
				read = append(read, e.Columns()...)
			}
		}
	}
	input := run.Input
	if slices.ContainsFunc(spec.Calls, func(call *agg.Call) bool { return call.Order() != agg.AnyOrder }) {
		var rowKey *plan.Column
		if input, rowKey = plan.InOrderOfArrival(input); rowKey != nil {
			spec.RowKey, read = rowKey.ID, append(read, rowKey.ID)
		}
	}
	carried := unchanged(pickColumns(input.Columns(), read))
	carry := func(key plan.Named) int {
		key.ID = expr.NewColumnID()
		carried = append(carried, key)
		return len(carried) - 1
	}
	spec.Layout.Name, spec.Layout.Key = "groups", describeAll(n.Input, keys)
	if key := eventTimeAmong(n.Keys); key >= 0 && spec.Emit != operator.EmitAll {
		spec.EventTime = carry(n.Keys[key])
		spec.Layout.Key += ", until the watermark"
	} else if key := n.ClockKey(); key >= 0 && spec.Emit != operator.EmitAll {
		spec.EventTime, spec.Layout.Clock = carry(n.Keys[key]), state.ProcessingTime
	} else if len(keys) > 0 && !n.Session && c.write.mode != connector.Changelog {
		spec.TTL, spec.Layout.Clock = c.StateTTL.Microseconds(), state.TimeToLive
	}
	c.write.evicts = c.write.evicts || spec.Emit != operator.EmitAll
	if spec.Emit == operator.EmitTouched && c.continuous && !n.Session && len(c.write.sink.info.Key) == 0 {
		spec.Emit = operator.EmitAtOnce
	}

	s := &stage{operatorName: "stateStoreSave", output: out, views: []*checkpoint.View{c.viewOf(n.Keys, n.Calls)}}
	s.views[0].Session, c.write.aggregations = n.Session, append(c.write.aggregations, aggregation{n, s})
	s.newOperator = func(env operator.Env) operator.Keyed { return operator.NewAggregate(env, spec) }
	if c.write.mode == connector.Changelog && !n.Session && plan.IsStreaming(n) {
		takesDeletes := c.retracts(n.Input)
		// Each group's last row is stored whole, and a delete needs every row that came before it.
		spec.Layout.Key += fmt.Sprintf(", as changes of %s, deletes %t", strings.Join(spec.Layout.Columns, ", "), takesDeletes) + c.chain
		s.views[0].Changing = true
		s.newOperator = func(env operator.Env) operator.Keyed { return operator.NewChangingAggregate(env, spec, takesDeletes) }
	}
	if n.Session {
		window := carry(n.Keys[0])
		meaning := spec.Layout.Key + ", with " + strings.Join(spec.Layout.Columns, ", ")
		spec.Layout = state.Layout{Name: "sessions", Key: meaning, Columns: []string{"sessions"}, Clock: spec.Layout.Clock}
		keys, s.operatorName = keys[1:], "sessionWindowStateStoreSaveExec"
		s.newOperator = func(env operator.Env) operator.Keyed { return operator.NewSessions(env, spec, window) }
	}
	return c.keyed(s, feed{input, carried, keys})
}

func (c *compiler) emission(n plan.Node) operator.Emit {
	switch {
	case c.wholeEachEpoch(n):
		return operator.EmitAll
	case c.write.mode == connector.Update:
		return operator.EmitTouched
	default:
		return operator.EmitClosed
	}
}

// aggregation is one that a write has a stage for.
type aggregation struct {
	node  *plan.Aggregate
	stage *stage
}

// share gives out the rows of an aggregation that the write already computes, if there is one like n.
// A chain belongs to one way through the plan, and a static part may run in a graph of its own.
// No option has a say, since options may change under a checkpoint, and the number of its tables may not.
func (c *compiler) share(n *plan.Aggregate, out builder) bool {
	place := slices.IndexFunc(c.write.aggregations, func(a aggregation) bool { return plan.SameRows(a.node, n) })
	if place < 0 || c.retracts(n) || !plan.IsStreaming(n) {
		return false
	}
	s := c.write.aggregations[place].stage
	first := s.output
	s.output = func(t *task) operator.Output { return tee{first(t), out(t)} }
	return true
}

type tee [2]operator.Output

func (t tee) Push(b *vec.Batch) error {
	if err := t[0].Push(b); err != nil {
		return err
	}
	return t[1].Push(b)
}
