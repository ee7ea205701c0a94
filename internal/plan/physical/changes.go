package physical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/changelog"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/window"
)

// Consolidate emits the net changes of each epoch.
type Consolidate struct{ Row []*types.Type }

// New makes the operator.
func (o Consolidate) New(env operator.Env) operator.Keyed {
	return changelog.NewConsolidate(env, o.Row)
}

// planRoot plans the write, whose sink gets only the net changes of an epoch.
func (p *planner) planRoot() Node {
	if !p.retracts(p.root) || !p.write.Sink.Ordered && p.isNet(p.root, logical.IDs(p.root.Columns())) {
		return p.plan(p.root)
	}
	row := refs(p.root.Columns())
	s := &Stage{Kind: "consolidate"}
	s.Operator = Consolidate{typesOf(row)}
	f := feed{p.root, nil, row}
	if all := types.Struct(logical.Fields(p.root.Columns())...); all.Contains(types.KindDouble) || all.Contains(types.KindFloat) {
		for _, column := range p.root.Columns() { // with no event time, as no row is late here
			f.carried = append(f.carried, logical.Named{Column: logical.Column{ID: column.ID, Type: column.Type}, Expr: column.Ref()})
		}
	}
	p.keyed(s, p.root, f).computes = nil
	// An ordered sink gets one shard, so that all deletes come first, and none follows its row's replacement.
	s.Sharded = s.Sharded && !p.write.Sink.Ordered
	return s
}

// isNet reports whether no insert of n cancels a delete of its epoch, going by the kept columns alone.
// An aggregation and a top-N emit only what has changed, which holds for as long as no column of theirs is lost.
func (p *planner) isNet(n logical.Node, kept []expr.ColumnID) bool {
	keepsAll := func(columns []logical.Column) bool { return len(pickColumns(columns, kept)) == len(columns) }
	switch n := n.(type) {
	case *logical.Filter:
		return p.isNet(n.Input, kept)
	case *logical.Project:
		var inner []expr.ColumnID
		for _, item := range n.Items {
			if item.Expr.Op == expr.OpColumn && slices.Contains(kept, item.ID) {
				inner = append(inner, item.Expr.Column)
			}
		}
		return p.isNet(n.Input, inner)
	case *logical.Aggregate:
		return !n.Session && keepsAll(n.Columns())
	case *logical.Over:
		spec := window.RankSpec{Function: n.Calls[0].Function, Limit: n.Limit, TakesDeletes: p.retracts(n.Input)}
		return n.Strategy(p.write.Mode) == logical.RankOnChange && spec.IsShort() &&
			(keepsAll(n.Columns()) || n.Limit == 1 && keepsAll(n.Input.Columns()))
	default:
		return false
	}
}
