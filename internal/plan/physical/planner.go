package physical

import (
	"cmp"
	"fmt"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// planning is what the planners of a pipeline's writes share.
type planning struct {
	*Pipeline
	Settings
	inserts  []Insert
	lineages []*logical.Lineage
	views    map[*logical.Shared]*Write
	names    Names
}

// planner plans one write, from the sink to the scans. Checkpoints hold the names that it gives out in that order.
type planner struct {
	*planning
	write *Write
	root  logical.Node
	// consumers are the states above the node at hand.
	consumers []*deploy.State
}

func (p *planner) plan(n logical.Node) Node {
	planned := p.dispatch(n)
	if origin := originOf(n); p.write.DeadLetter != nil && origin != "" {
		return &Isolate{step: stepOf(planned), Origin: origin, Row: types.Struct(logical.Fields(n.Columns())...)}
	}
	return planned
}

func (p *planner) dispatch(n logical.Node) Node {
	switch n := n.(type) {
	case *logical.Scan:
		return p.scan(n)
	case *logical.Values:
		return p.scanOwn(Constants{n.Rows}, n.Output, n)
	case *logical.Shared:
		return p.readView(n)
	case *logical.Filter:
		return p.selectFrom(n, nil, refs(n.Columns()))
	case *logical.Project:
		return p.selectFrom(n.Input, n, expressionsOf(n.Items))
	case *logical.Expand:
		return p.selectFrom(n.Input, n, n.Projections...)
	case *logical.Window:
		return p.window(n)
	case *logical.Generate:
		return p.generate(n)
	case *logical.Watermark:
		return p.watermark(n)
	case *logical.Union:
		return &Union{step{each.Map(n.Branches, p.plan), []logical.Node{n}}}
	case *logical.Aggregate:
		return p.aggregate(n)
	case *logical.GroupState:
		return p.groupState(n)
	case *logical.Deduplicate:
		return p.deduplicate(n)
	case *logical.Upsert:
		return p.upsert(n)
	case *logical.Lookup:
		return p.lookup(n)
	case *logical.Over:
		return p.over(n)
	case *logical.Join:
		return p.join(n)
	case *logical.Sort:
		return p.sort(n)
	case *logical.Limit:
		return p.limit(n)
	default:
		panic(fmt.Sprintf("a %T cannot be planned", n))
	}
}

// originOf names a node at which stateless steps begin, and is "" for a node that is such a step.
func originOf(n logical.Node) string {
	switch n := n.(type) {
	case *logical.Filter, *logical.Project, *logical.Expand, *logical.Window, *logical.Generate, *logical.Watermark, *logical.Union, *logical.Values:
		return ""
	case *logical.Scan:
		return cmp.Or(n.Table.Name, n.Table.Info.Description)
	case *logical.Join:
		if !n.OfStreams() {
			return ""
		}
		return "join"
	case *logical.Aggregate:
		return "aggregate"
	case *logical.Deduplicate:
		return "distinct"
	case *logical.GroupState:
		return n.Function.Name
	case *logical.Shared:
		return "view"
	case *logical.Lookup:
		return "lookup"
	case *logical.Upsert:
		return originOf(&logical.Scan{Table: logical.Tables(n)[0]})
	default:
		return "ordering"
	}
}

// wholeEachEpoch reports whether n emits its whole result in every epoch.
func (p *planner) wholeEachEpoch(n logical.Node) bool {
	return p.write.Mode == connector.Complete || !logical.IsStreaming(n)
}

// retracts reports whether n takes rows back.
func (p *planner) retracts(n logical.Node) bool {
	return p.write.Mode == connector.Changelog && logical.Retracts(n)
}
