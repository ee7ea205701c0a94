package task

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/dedup"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// feed is an input of a stage. Of each row the stage gets the carried values, on the shard that owns the row's keys.
type feed struct {
	node    logical.Node
	carried []logical.Named
	keys    []*expr.Expr
}

// keyed starts the stage of a node, with one input, or with two whose keys have the same types.
func (c *compiler) keyed(s *stage, n logical.Node, feeds ...feed) error {
	s.write, s.owner, s.keyed = c.write, c.uniqueName("stage", c.write.Name+"/"+s.operatorName), len(feeds[0].keys) > 0
	if s.state != nil && logical.IsStreaming(n) {
		c = c.describeState(s, n)
	}
	for _, f := range feeds {
		f, late, err := c.withLateRows(f)
		if err != nil {
			return err
		}
		var columns []logical.Column
		for _, item := range f.carried {
			columns = append(columns, item.Column)
		}
		exchange := endIsolation(s.addInput(columns, late).newExchange)
		if err := c.selectFrom(f.node, exchange, append(expressionsOf(f.carried), f.keys...)); err != nil {
			return err
		}
	}
	c.stages, c.write.stages = append(c.stages, s), append(c.write.stages, s)
	return nil
}

func unchanged(columns []logical.Column) []logical.Named {
	items := make([]logical.Named, len(columns))
	for i, column := range columns {
		items[i] = logical.Named{Column: column, Expr: column.Ref()}
	}
	return items
}

func typesOf(expressions []*expr.Expr) []*types.Type {
	result := make([]*types.Type, len(expressions))
	for i, e := range expressions {
		result[i] = e.Type
	}
	return result
}

// eventTimeAmong returns the place of the event-time column, a window for choice, or operator.NoEventTime.
func eventTimeAmong(items []logical.Named) int {
	isWindow := func(item logical.Named) bool { return item.EventTime && item.Type.Kind == types.KindStruct }
	if place := slices.IndexFunc(items, isWindow); place >= 0 {
		return place
	}
	return slices.IndexFunc(items, func(item logical.Named) bool { return item.EventTime })
}

func (c *compiler) deduplicate(n *logical.Deduplicate, out builder) error {
	carried := unchanged(n.Columns())
	var keyItems []logical.Named
	for _, place := range placesOf(n.Columns(), n.Keys) {
		keyItems = append(keyItems, carried[place])
	}
	keys := expressionsOf(keyItems)
	spec := dedup.Spec{
		Keys: typesOf(keys), EventTime: eventTimeAmong(carried),
		Layout: state.Layout{Name: "seen"},
	}
	s := &stage{operatorName: deploy.Dedupe, output: out, state: &deploy.State{Keys: c.columns(n, columnsAt(n.Columns(), n.Keys))}}
	if key := eventTimeAmong(keyItems); n.WithinWatermark && spec.EventTime != operator.NoEventTime {
		spec.Expires, spec.Delay = true, carried[spec.EventTime].Delay.Microseconds()
		s.operatorName = deploy.DedupeWithin
	} else if key >= 0 {
		spec.Expires, spec.EventTime = true, logical.IndexOf(n.Columns(), keyItems[key].ID)
		s.state.Traits = []string{deploy.UntilWatermark}
	} else {
		spec.TTL, spec.Layout.Clock = c.StateTTL.Microseconds(), state.TimeToLive
	}
	c.write.evicts = c.write.evicts || c.write.mode != connector.Complete
	s.newOperator = func(env operator.Env) operator.Keyed { return dedup.New(env, spec) }
	return c.keyed(s, n, feed{n.Input, carried, keys})
}
