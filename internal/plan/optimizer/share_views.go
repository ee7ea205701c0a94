package optimizer

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/modes"
)

// Output is an analysed plan, and how its rows are written.
type Output struct {
	Plan logical.Node
	Mode connector.OutputMode
}

// Sharing has the exceptions that a checkpoint's state calls for, to the rule that what several writes read runs once.
type Sharing struct {
	// Apart has the views that run once for each of their readers.
	Apart []logical.Node
	// Kept, if set, reports whether a view stays Shared although one write is left to read it.
	Kept func(definition logical.Term) bool
}

// use is a view in an output mode, or in none if its rows are the same in all.
type use struct {
	view logical.Node
	mode connector.OutputMode
}

func useOf(n logical.Node, mode connector.OutputMode) use {
	if mode != connector.Complete && !logical.Contains(n, func(n logical.Node) bool { return logical.IsStateful(n) && !logical.Is[*logical.Deduplicate](n) }) {
		mode = ""
	}
	return use{n, mode}
}

// worthSharing reports whether it shows how often n runs. Any other view is faster when it is optimised with each reader.
func worthSharing(n logical.Node) bool {
	if logical.Contains(n, logical.IsStateful) {
		return true
	}
	// A table's late rows cannot be handed through a Shared.
	return logical.IsStreaming(n) && !slices.ContainsFunc(logical.Tables(n), func(t *logical.Table) bool { return t.LateRows != nil }) &&
		logical.Contains(n, func(n logical.Node) bool {
			return logical.Is[*logical.Lookup](n) || slices.ContainsFunc(logical.ExprsOf(n), (*expr.Expr).IsRandom)
		})
}

// OptimizeAll is Optimize for the writes of one query. The views that several of them read become Shared.
func OptimizeAll(outputs []Output, sharing Sharing) []logical.Node {
	readers := map[use][]int{}
	for i, o := range outputs {
		logical.VisitOnce([]logical.Node{o.Plan}, func(n logical.Node) {
			if worthSharing(n) {
				readers[useOf(n, o.Mode)] = append(readers[useOf(n, o.Mode)], i)
			}
		})
	}
	cuts, definitions := map[use]bool{}, map[string]bool{}
	canCut := func(u use) bool {
		return !slices.ContainsFunc(readers[u], func(i int) bool { return !runsAlike(outputs[i], u) })
	}
	// choose cuts where the way down from a write first meets more readers.
	var choose func(n logical.Node, mode connector.OutputMode, above int)
	choose = func(n logical.Node, mode connector.OutputMode, above int) {
		u := useOf(n, mode)
		if len(readers[u]) > above && (cuts[u] || slices.Contains(sharing.Apart, n) || canCut(u)) {
			above, cuts[u] = len(readers[u]), !slices.Contains(sharing.Apart, n)
			definitions[viewDefinition(n).Text] = true
		}
		for _, input := range n.Inputs() {
			choose(input, mode, above)
		}
	}
	for _, o := range outputs {
		choose(o.Plan, o.Mode, 1)
	}
	for _, o := range outputs {
		logical.VisitOnce([]logical.Node{o.Plan}, func(n logical.Node) {
			if u := useOf(n, o.Mode); sharing.Kept != nil && len(readers[u]) == 1 && !slices.Contains(sharing.Apart, n) {
				if definition := viewDefinition(n); !definitions[definition.Text] && sharing.Kept(definition) && canCut(u) {
					cuts[u], definitions[definition.Text] = true, true
				}
			}
		})
	}
	return optimizeWithCuts(outputs, cuts)
}

func viewDefinition(n logical.Node) logical.Term {
	return logical.Definition(n, func(t *logical.Table) string { return t.Info.Kind })
}

func optimizeWithCuts(outputs []Output, cuts map[use]bool) []logical.Node {
	views := map[use]*logical.Shared{}
	var inOrder []*logical.Shared // each after those that it reads
	var cut func(n logical.Node, mode connector.OutputMode) logical.Node
	cut = func(n logical.Node, mode connector.OutputMode) logical.Node {
		u := useOf(n, mode)
		if views[u] != nil {
			return views[u]
		}
		rebuilt := n.WithInputs(each.Map(n.Inputs(), func(input logical.Node) logical.Node { return cut(input, mode) }))
		if !cuts[u] {
			return rebuilt
		}
		views[u] = &logical.Shared{Input: rebuilt, View: n, Definition: viewDefinition(n), Mode: mode, Needed: logical.ColumnSet{}}
		inOrder = append(inOrder, views[u])
		return views[u]
	}
	plans := each.Map(outputs, func(o Output) logical.Node { return Optimize(cut(o.Plan, o.Mode)) })
	for _, view := range slices.Backward(inOrder) {
		view.Input = Optimize(logical.Narrow(view.Input, logical.Keep(view.Columns(), view.Columns(), view.Needed)))
	}
	return plans
}

// runsAlike reports whether a write's steps run as they would if the view were not cut off from them.
// They do not where a filter outside the view gives a rank its limit, or a join its keys.
func runsAlike(o Output, u use) bool {
	with := optimizeWithCuts([]Output{o}, map[use]bool{u: true})[0]
	return modes.Check(with, o.Mode) == nil && slices.Equal(strategiesOf(with, o.Mode), strategiesOf(Optimize(o.Plan), o.Mode))
}

func strategiesOf(root logical.Node, mode connector.OutputMode) (strategies []string) {
	logical.Contains(root, func(n logical.Node) bool {
		switch n := n.(type) {
		case *logical.Over:
			strategies = append(strategies, fmt.Sprint("over ", n.Limit, n.Strategy(mode)))
		case *logical.Join:
			if parts := n.Parts(mode); n.OfStreams() {
				strategies = append(strategies, fmt.Sprint("join ", len(parts.Keys[logical.Left]), parts.Time != nil))
			}
		case *logical.Aggregate:
			if _, key := logical.InOrderOfArrival(n.Input); key != nil && slices.ContainsFunc(n.Calls, func(c logical.AggregateCall) bool { return c.Call.Order() != agg.AnyOrder }) {
				strategies = append(strategies, "in order of arrival")
			}
		case *logical.Limit:
			strategies = append(strategies, fmt.Sprint("limit ", logical.SortUnder(n) != nil))
		case *logical.Watermark:
			strategies = append(strategies, fmt.Sprint("watermark ", n.RecordTime != expr.ColumnID(0)))
		}
		return false
	})
	slices.Sort(strategies)
	return strategies
}
