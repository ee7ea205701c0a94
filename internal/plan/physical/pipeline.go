package physical

import (
	"fmt"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// Insert is a query to plan, and what its sink can do.
type Insert struct {
	Name                string
	Analysed, Optimized logical.Node
	Mode                connector.OutputMode
	Sink                connector.SinkInfo
	DeadLetter          *logical.DeadLetter // or nil
}

// Settings is what a plan depends on besides its queries.
type Settings struct {
	StateTTL   time.Duration
	Continuous bool
	// NameOf names a view by its analysed plan.
	NameOf func(logical.Node) string
}

// Pipeline is the physical plan of the queries that run together.
type Pipeline struct {
	// Writes has the inserts, and then the views that they share, each after all its readers.
	Writes  []*Write
	Sources []*Source
}

// Write is one INSERT, or a view that several read. It has a watermark of its own, as it would as a query of its own in Spark.
type Write struct {
	Name       string
	Root       Node
	Mode       connector.OutputMode
	Sink       connector.SinkInfo
	DeadLetter *logical.DeadLetter // or nil
	Reach      int64               // see Reach
	Evicts     bool                // a higher watermark may change its state or output
	Readers    []string            // the names of the INSERTs that its rows reach
	Insert     *deploy.Insert      // nil for a view, and for a static query

	// A view has these.
	Definition deploy.Field
	ReadBy     []*Write

	consumers    []*deploy.State // the states above its readers
	aggregations []aggregation
}

// Plan returns the physical plan of queries that have passed Check. It does no I/O.
func Plan(inserts []Insert, settings Settings) *Pipeline {
	all := &planning{Pipeline: &Pipeline{}, Settings: settings, inserts: inserts, views: map[*logical.Shared]*Write{}, names: Names{}}
	all.lineages = logical.NewLineages(each.Map(inserts, func(i Insert) logical.Node { return i.Analysed })...)
	for _, insert := range inserts {
		name := all.names.Unique("write", insert.Name)
		all.Writes = append(all.Writes, &Write{
			Name: name, Readers: []string{name}, Mode: insert.Mode, Sink: insert.Sink, DeadLetter: insert.DeadLetter,
			Reach: Reach(insert.Optimized, insert.Mode),
		})
	}
	for i, insert := range inserts {
		p := &planner{planning: all, write: all.Writes[i], root: insert.Optimized}
		if p.write.Root = p.planRoot(); logical.IsStreaming(p.root) {
			p.write.Insert = p.describeInsert(insert.Analysed)
		}
	}
	all.planViews(logical.SharedIn(each.Map(inserts, func(i Insert) logical.Node { return i.Optimized })...))
	return all.Pipeline
}

// Names counts how often each name has been given out.
type Names map[string]int

// Unique returns name, with a number added if it has been given out before for that kind of thing.
func (n Names) Unique(kind, name string) string {
	key := kind + "\x00" + name
	if n[key]++; n[key] > 1 {
		return fmt.Sprintf("%s#%d", name, n[key])
	}
	return name
}
