package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Shared is a view that runs once for all the writes that read it. No rule moves anything into it or out of it.
type Shared struct {
	Input Node
	// View is the analysed plan, and Definition tells it from others in any run.
	View       Node
	Definition Term
	Mode       connector.OutputMode

	needed idSet // by any reader
}

func (n *Shared) Inputs() []Node    { return []Node{n.Input} }
func (n *Shared) Columns() []Column { return n.Input.Columns() }

// Output is an analysed plan, and how its rows are written.
type Output struct {
	Plan Node
	Mode connector.OutputMode
}

// Sharing has the exceptions that a checkpoint's state calls for, to the rule that what several writes read runs once.
type Sharing struct {
	// Apart has the views that run once for each of their readers.
	Apart []Node
	// Kept, if set, reports whether a view stays Shared although one write is left to read it.
	Kept func(definition Term) bool
}

// use is a view in an output mode, or in none if its rows are the same in all.
type use struct {
	view Node
	mode connector.OutputMode
}

func useOf(n Node, mode connector.OutputMode) use {
	if mode != connector.Complete && !contains(n, func(n Node) bool { return isStateful(n) && !is[*Deduplicate](n) }) {
		mode = ""
	}
	return use{n, mode}
}

func isStateful(n Node) bool {
	switch n := n.(type) {
	case *Aggregate, *Deduplicate, *GroupState, *Upsert, *Over, *Limit, *Sort:
		return IsStreaming(n)
	case *Join:
		return n.OfStreams()
	default:
		return false
	}
}

// worthSharing reports whether it shows how often n runs. Any other view is faster when it is optimised with each reader.
func worthSharing(n Node) bool {
	if contains(n, isStateful) {
		return true
	}
	// A table's late rows cannot be handed through a Shared.
	return IsStreaming(n) && !slices.ContainsFunc(Tables(n), func(t *Table) bool { return t.LateRows != nil }) &&
		contains(n, func(n Node) bool { return is[*Lookup](n) || slices.ContainsFunc(exprsOf(n), isRandom) })
}

// OptimizeAll is Optimize for the writes of one query. The views that several of them read become Shared.
func OptimizeAll(outputs []Output, sharing Sharing) []Node {
	readers := map[use][]int{}
	for i, o := range outputs {
		visitOnce([]Node{o.Plan}, func(n Node) {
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
	var choose func(n Node, mode connector.OutputMode, above int)
	choose = func(n Node, mode connector.OutputMode, above int) {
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
		visitOnce([]Node{o.Plan}, func(n Node) {
			if u := useOf(n, o.Mode); sharing.Kept != nil && len(readers[u]) == 1 && !slices.Contains(sharing.Apart, n) {
				if definition := viewDefinition(n); !definitions[definition.Text] && sharing.Kept(definition) && canCut(u) {
					cuts[u], definitions[definition.Text] = true, true
				}
			}
		})
	}
	return optimizeWithCuts(outputs, cuts)
}

func viewDefinition(n Node) Term { return Definition(n, func(t *Table) string { return t.Info.Kind }) }

func optimizeWithCuts(outputs []Output, cuts map[use]bool) []Node {
	views := map[use]*Shared{}
	var inOrder []*Shared // each after those that it reads
	var cut func(n Node, mode connector.OutputMode) Node
	cut = func(n Node, mode connector.OutputMode) Node {
		u := useOf(n, mode)
		if views[u] != nil {
			return views[u]
		}
		rebuilt := withInputs(n, mapped(n.Inputs(), func(input Node) Node { return cut(input, mode) }))
		if !cuts[u] {
			return rebuilt
		}
		views[u] = &Shared{Input: rebuilt, View: n, Definition: viewDefinition(n), Mode: mode, needed: idSet{}}
		inOrder = append(inOrder, views[u])
		return views[u]
	}
	plans := mapped(outputs, func(o Output) Node { return Optimize(cut(o.Plan, o.Mode)) })
	for _, view := range slices.Backward(inOrder) {
		view.Input = Optimize(narrow(view.Input, keep(view.Columns(), view.Columns(), view.needed)))
	}
	return plans
}

// pruneShared notes what one reader needs, and returns just that.
func pruneShared(n *Shared, needed idSet) Node {
	columns := keep(n.Columns(), n.Columns(), needed)
	maps.Copy(n.needed, setOf(IDs(columns)))
	return &Project{Input: n, Items: passed(columns)}
}

// runsAlike reports whether a write's steps run as they would if the view were not cut off from them.
// They do not where a filter outside the view gives a rank its limit, or a join its keys.
func runsAlike(o Output, u use) bool {
	with := optimizeWithCuts([]Output{o}, map[use]bool{u: true})[0]
	return checkOptimized(with, o.Mode) == nil && slices.Equal(strategiesOf(with, o.Mode), strategiesOf(Optimize(o.Plan), o.Mode))
}

func strategiesOf(root Node, mode connector.OutputMode) (strategies []string) {
	contains(root, func(n Node) bool {
		switch n := n.(type) {
		case *Over:
			strategies = append(strategies, fmt.Sprint("over ", n.Limit, n.Strategy(mode)))
		case *Join:
			if parts := n.Parts(mode); n.OfStreams() {
				strategies = append(strategies, fmt.Sprint("join ", len(parts.Keys[leftSide]), parts.Time != nil))
			}
		case *Aggregate:
			if _, key := InOrderOfArrival(n.Input); key != nil && slices.ContainsFunc(n.Calls, func(c AggregateCall) bool { return c.Call.Order() != agg.AnyOrder }) {
				strategies = append(strategies, "in order of arrival")
			}
		case *Limit:
			strategies = append(strategies, fmt.Sprint("limit ", SortUnder(n) != nil))
		case *Watermark:
			strategies = append(strategies, fmt.Sprint("watermark ", n.RecordTime != expr.ColumnID(0)))
		}
		return false
	})
	slices.Sort(strategies)
	return strategies
}

// SharedIn returns the views that some optimized plans share, each after those that it reads.
func SharedIn(plans ...Node) (views []*Shared) {
	visitOnce(plans, func(n Node) {
		if view, ok := n.(*Shared); ok {
			views = append(views, view)
		}
	})
	return views
}
