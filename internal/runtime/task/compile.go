package task

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// compiler adds the plan of one write to a graph, from the sink up to the scans.
type compiler struct {
	*Graph
	write *write
	root  logical.Node
	// consumers are the states above the node at hand.
	consumers []*deploy.State
}

// compile arranges for the rows of n to be pushed into what out builds.
func (c *compiler) compile(n logical.Node, out builder) error {
	out, err := c.isolated(n, out)
	if err != nil {
		return err
	}
	switch n := n.(type) {
	case *logical.Scan:
		c.sourceFor(n.Table).addScan(n, out, physical.PushdownInto(n, c.root))
		return nil
	case *logical.Shared:
		c.readView(n, out)
		return nil
	case *logical.Values:
		return c.compile(scanOfValues(n), out)
	case *logical.Filter:
		return c.selectFrom(n, out, refs(n.Columns()))
	case *logical.Project:
		return c.selectFrom(n.Input, out, expressionsOf(n.Items))
	case *logical.Expand:
		return c.selectFrom(n.Input, fanningOut(out), n.Projections...)
	case *logical.Window:
		spec := operator.WindowSpec{Time: n.Time, Size: n.Size, Slide: n.Slide, Offset: n.Offset, Type: n.Window.Type}
		if n.Size != n.Slide {
			out = fanningOut(out)
		}
		return c.stateless(n.Input, out, func(env operator.Env) operator.Output { return operator.NewWindow(env, spec) })
	case *logical.Generate:
		keep := placesOf(n.Input.Columns(), n.Keep)
		return c.stateless(n.Input, fanningOut(out), func(env operator.Env) operator.Output {
			return operator.NewGenerate(env, n.Rows, keep, n.Outer)
		})
	case *logical.Watermark:
		return c.watermark(n, out)
	case *logical.Union:
		for _, branch := range n.Branches {
			if err := c.compile(branch, out); err != nil {
				return err
			}
		}
		return nil
	case *logical.Aggregate:
		return c.aggregate(n, out)
	case *logical.GroupState:
		return c.groupState(n, out)
	case *logical.Deduplicate:
		return c.deduplicate(n, out)
	case *logical.Upsert:
		return c.upsert(n, out)
	case *logical.Lookup:
		return c.lookup(n, out)
	case *logical.Over:
		return c.over(n, out)
	case *logical.Join:
		return c.join(n, out)
	case *logical.Sort:
		return c.sort(n, out)
	case *logical.Limit:
		return c.limit(n, out)
	default:
		return fmt.Errorf("the engine cannot run a %T", n)
	}
}

func (c *compiler) stateless(input logical.Node, out builder, newOperator func(operator.Env) operator.Output) error {
	ids := logical.IDs(input.Columns())
	return c.compile(input, func(t *task) operator.Output {
		isolated := t.isolator != nil // until out ends that
		return newOperator(operator.Env{Input: ids, Clock: &t.clock, Out: out(t), Isolated: isolated})
	})
}

// selectFrom projects input, together with its filter if it is one.
func (c *compiler) selectFrom(input logical.Node, out builder, projections ...[]*expr.Expr) error {
	var condition *expr.Expr
	if filter, ok := input.(*logical.Filter); ok {
		input, condition = filter.Input, filter.Condition
	}
	return c.stateless(input, out, func(env operator.Env) operator.Output {
		return operator.NewSelect(env, condition, projections...)
	})
}

func (c *compiler) watermark(n *logical.Watermark, out builder) error {
	if !logical.IsStreaming(n) {
		return c.compile(n.Input, out)
	}
	tracker := &tracker{delay: n.Delay.Microseconds(), reach: c.write.reach}
	for _, table := range logical.Tables(n) {
		if !table.Info.Static {
			tracker.sources = append(tracker.sources, c.sourceFor(table))
		}
	}
	term := c.lineages[0].Column(n, n.Column)
	tracker.column, tracker.isSecret = c.uniqueName("time of "+tracker.sources[0].Name, term.Text), term.Secret
	c.write.trackers = append(c.write.trackers, tracker)
	spec := operator.ObserveSpec{
		Column: logical.IndexOf(n.Columns(), n.Column), RecordTime: logical.IndexOf(n.Columns(), n.RecordTime), MaxAhead: n.MaxAhead.Microseconds(),
	}
	return c.compile(n.Input, func(t *task) operator.Output {
		spec := spec
		spec.Observe = func(stats operator.TimeStats) { tracker.observe(t.source, t.partition, stats) }
		return operator.NewObserveTime(operator.Env{Clock: &t.clock, Out: out(t)}, spec)
	})
}

// wholeEachEpoch reports whether n emits its whole result in every epoch.
func (c *compiler) wholeEachEpoch(n logical.Node) bool {
	return c.write.mode == connector.Complete || !logical.IsStreaming(n)
}

func refs(columns []logical.Column) []*expr.Expr {
	expressions := make([]*expr.Expr, len(columns))
	for i, column := range columns {
		expressions[i] = column.Ref()
	}
	return expressions
}

func expressionsOf(items []logical.Named) []*expr.Expr {
	expressions := make([]*expr.Expr, len(items))
	for i, item := range items {
		expressions[i] = item.Expr
	}
	return expressions
}

func placesOf(columns []logical.Column, ids []expr.ColumnID) []int {
	places := make([]int, len(ids))
	for i, id := range ids {
		places[i] = logical.IndexOf(columns, id)
	}
	return places
}

func pickColumns(columns []logical.Column, ids []expr.ColumnID) []logical.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column logical.Column) bool { return !slices.Contains(ids, column.ID) })
}
