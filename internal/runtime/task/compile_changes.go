package task

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/changelog"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/window"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// retracts reports whether n takes rows back.
func (c *compiler) retracts(n logical.Node) bool {
	return c.write.mode == connector.Changelog && logical.Retracts(n)
}

// compileRoot compiles the write's plan into its sink, which gets only the net changes of an epoch.
func (c *compiler) compileRoot() error {
	if !c.retracts(c.root) || !c.write.Sink.Info.Ordered && c.isNet(c.root, logical.IDs(c.root.Columns())) {
		return c.compile(c.root, endIsolation(c.write.Sink.input))
	}
	row := refs(c.root.Columns())
	s := &stage{operatorName: "consolidate", output: c.write.Sink.input}
	s.newOperator = func(env operator.Env) operator.Keyed { return changelog.NewConsolidate(env, typesOf(row)) }
	f := feed{c.root, nil, row}
	if all := types.Struct(logical.Fields(c.root.Columns())...); all.Contains(types.KindDouble) || all.Contains(types.KindFloat) {
		for _, column := range c.root.Columns() { // with no event time, as no row is late here
			f.carried = append(f.carried, logical.Named{Column: logical.Column{ID: column.ID, Type: column.Type}, Expr: column.Ref()})
		}
	}
	err := c.keyed(s, c.root, f)
	if c.write.Sink.Info.Ordered { // one shard, so that all deletes come first, and none follows its row's replacement
		s.keyed = false
	}
	return err
}

// isNet reports whether no insert of n cancels a delete of its epoch, going by the kept columns alone.
// An aggregation and a top-N emit only what has changed, which holds for as long as no column of theirs is lost.
func (c *compiler) isNet(n logical.Node, kept []expr.ColumnID) bool {
	keepsAll := func(columns []logical.Column) bool { return len(pickColumns(columns, kept)) == len(columns) }
	switch n := n.(type) {
	case *logical.Filter:
		return c.isNet(n.Input, kept)
	case *logical.Project:
		var inner []expr.ColumnID
		for _, item := range n.Items {
			if item.Expr.Op == expr.OpColumn && slices.Contains(kept, item.ID) {
				inner = append(inner, item.Expr.Column)
			}
		}
		return c.isNet(n.Input, inner)
	case *logical.Aggregate:
		return !n.Session && keepsAll(n.Columns())
	case *logical.Over:
		spec := window.RankSpec{Function: n.Calls[0].Function, Limit: n.Limit, TakesDeletes: c.retracts(n.Input)}
		return n.Strategy(c.write.mode) == logical.RankOnChange && spec.IsShort() &&
			(keepsAll(n.Columns()) || n.Limit == 1 && keepsAll(n.Input.Columns()))
	default:
		return false
	}
}

func (c *compiler) upsert(n *logical.Upsert, out builder) error {
	input := n.Input.Columns()
	keys := refsOf(input, n.Keys)
	spec := changelog.UpsertSpec{Keys: typesOf(keys), Columns: typesOf(refs(n.Columns())), Counted: n.Counted}
	spec.Layout.Name = "rows"
	for _, key := range n.Keys {
		spec.KeyPlaces = append(spec.KeyPlaces, logical.IndexOf(n.Columns(), key))
	}
	described := &deploy.State{Keys: c.columns(n.Input, columnsAt(input, n.Keys)), Sides: []deploy.Side{c.side(n.Input, n.Columns(), nil)}}
	spec.AtOnce, spec.Numbered = n.InOrder && logical.IsStreaming(n), n.InOrder && !logical.IsStreaming(n)
	s := &stage{operatorName: deploy.Upsert, output: out, state: described}
	s.newOperator = func(env operator.Env) operator.Keyed { return changelog.NewUpsert(env, spec) }
	carried := append(n.Columns(), input[logical.IndexOf(input, n.Deleted)])
	if n.Unavailable != 0 {
		carried = append(carried, input[logical.IndexOf(input, n.Unavailable)])
		for _, column := range n.Columns() {
			spec.Origins = append(spec.Origins, changelog.Origin{Name: column.Name, Places: n.Origins[column.ID]})
		}
	}
	err := c.keyed(s, n, feed{n.Input, unchanged(carried), keys})
	s.keyed = s.keyed && !n.InOrder // shards have no order among them
	return err
}
