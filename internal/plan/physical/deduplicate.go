package physical

import (
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/dedup"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// Deduplicate keeps the first row of each key.
type Deduplicate dedup.Spec

// New makes the operator.
func (o Deduplicate) New(env operator.Env) operator.Keyed { return dedup.New(env, dedup.Spec(o)) }

func (p *planner) deduplicate(n *logical.Deduplicate) Node {
	carried := logical.Passed(n.Columns())
	var keyItems []logical.Named
	for _, place := range placesOf(n.Columns(), n.Keys) {
		keyItems = append(keyItems, carried[place])
	}
	keys := expressionsOf(keyItems)
	spec := dedup.Spec{
		Keys: typesOf(keys), EventTime: eventTimeAmong(carried),
		Layout: state.Layout{Name: "seen"},
	}
	s := &Stage{Kind: deploy.Dedupe, State: &deploy.State{Keys: p.columns(n, columnsAt(n.Columns(), n.Keys))}}
	if key := eventTimeAmong(keyItems); n.WithinWatermark && spec.EventTime != operator.NoEventTime {
		spec.Expires, spec.Delay = true, carried[spec.EventTime].Delay.Microseconds()
		s.Kind = deploy.DedupeWithin
	} else if key >= 0 {
		spec.Expires, spec.EventTime = true, logical.IndexOf(n.Columns(), keyItems[key].ID)
		s.State.Traits = []string{deploy.UntilWatermark}
	} else {
		spec.TTL, spec.Layout.Clock = p.StateTTL.Microseconds(), state.TimeToLive
	}
	p.write.Evicts = p.write.Evicts || p.write.Mode != connector.Complete
	s.Operator = Deduplicate(spec)
	return p.keyed(s, n, feed{n.Input, carried, keys})
}
