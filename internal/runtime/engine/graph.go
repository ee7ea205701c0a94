package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// graph is a job as tasks. Workers decode splits and run the stateless operators after a scan. Each keyed operator
// starts a stage, whose shards own key groups, are fed through bounded queues, and run the operators after it.
type graph struct {
	Job
	writes   []*write // those of the job, and then the views that they share
	sources  []*source
	stages   []*stage
	sinks    []*sink
	outlets  []*outlet
	statics  []*staticSide
	lookups  []lookupTable
	shared   []*plan.Shared
	views    map[*plan.Shared]*view
	lineages []*plan.Lineage
	workers  []*worker
	vertices []*vertex
	flow     *flow          // nil before the tasks are started
	names    map[string]int // how often each has been given out
	closed   bool
	enough   atomic.Bool // see stopReading

	warnedOfLate, warnedOfAhead atomic.Bool
}

// builder makes a task's own instance of a chain of operators.
type builder func(*task) operator.Output

// write is one INSERT, or a view that several read. It has a watermark of its own, as it would as a query of its own in Spark.
type write struct {
	name         string
	key          string         // in the checkpoint
	insert       *deploy.Insert // nil for a view
	view         deploy.Field   // its definition, if it is one
	feeds        []*write       // that read the view
	readers      []string       // the names of the INSERTs that its rows reach
	reach        int64          // see plan.Reach
	mode         connector.OutputMode
	sink         *sink
	deadLetter   *plan.DeadLetter // or nil
	trackers     []*tracker
	stages       []*stage
	aggregations []aggregation // those of the stages that are one
	flushes      int           // epochs that flush has asked for
	evicts       bool          // a higher watermark may change its state or output
	watermark    checkpoint.Watermark
}

// newGraph makes the tasks of a job whose plans are ready to run. It does no I/O.
func newGraph(job Job, analysed []plan.Node, shared []*plan.Shared) (*graph, error) {
	g := &graph{Job: job.withDefaults(), names: map[string]int{}, shared: shared, views: map[*plan.Shared]*view{}, lineages: plan.NewLineages(analysed...)}
	// The writes' own sinks come first, so that the commit sink is one of them.
	for _, w := range job.Writes {
		sink, err := g.sinkFor(w.Target, plan.Fields(w.Plan.Columns()), w.Mode)
		if err != nil {
			return nil, err
		}
		name := g.uniqueName("write", sink.name)
		g.writes = append(g.writes, &write{
			name: name, key: name, readers: []string{name}, mode: w.Mode, sink: sink, deadLetter: w.Target.DeadLetter, reach: plan.Reach(w.Plan, w.Mode),
		})
	}
	if err := g.addRefusalOutlets(); err != nil {
		return nil, err
	}
	for i, w := range g.writes {
		c := &compiler{graph: g, write: w, root: job.Writes[i].Plan}
		if err := c.compileRoot(); err != nil {
			return nil, err
		}
		if plan.IsStreaming(c.root) {
			w.insert = c.describeInsert(analysed[i])
		}
	}
	if err := g.compileViews(shared); err != nil {
		return nil, err
	}
	for _, s := range g.sources {
		if err := g.completeSource(s); err != nil {
			return nil, err
		}
	}
	for _, s := range g.stages {
		s.continuous = g.continuous
		s.makeShards(g.Parallelism)
	}
	g.shareMemory()
	for number := range g.Parallelism {
		g.workers = append(g.workers, newWorker(g, number))
	}
	g.chooseSpooledSinks()
	g.linkVertices()
	return g, nil
}

// uniqueName returns name, with a number added if the job has given it out before for that kind of thing.
func (g *graph) uniqueName(kind, name string) string {
	key := kind + "\x00" + name
	if g.names[key]++; g.names[key] > 1 {
		return fmt.Sprintf("%s#%d", name, g.names[key])
	}
	return name
}

// openSources connects to every source.
func (g *graph) openSources(ctx context.Context) error {
	for _, s := range g.sources {
		if err := s.open(ctx, g.Job, len(g.sources)); err != nil {
			return err
		}
	}
	return g.openLookups(ctx)
}

// openSinks connects to every sink.
func (g *graph) openSinks(ctx context.Context) error {
	return eachSink(g.sinks, func(_ int, s *sink) error { return s.open(ctx, g.Job, len(g.sinks)) })
}

// eachSink works on sinks side by side, since each waits for a server of its own. It returns the first one's error
// that will not pass, or else the first that may.
func eachSink(sinks []*sink, work func(place int, s *sink) error) error {
	errs := make([]error, len(sinks))
	var group sync.WaitGroup
	for place, s := range sinks {
		group.Go(func() {
			defer fault.Recover(&errs[place], "starting "+s.info.Description)
			errs[place] = work(place, s)
		})
	}
	group.Wait()
	return cmp.Or(append(slices.DeleteFunc(slices.Clone(errs), mayPass), errs...)...)
}

func (g *graph) allTransactional() bool {
	return !slices.ContainsFunc(g.sinks, func(s *sink) bool { return !s.info.Transactional })
}

// transactionalSinks returns those sinks, the commit sink first. Dead-letter tables come last.
func (g *graph) transactionalSinks() []*sink {
	return slices.DeleteFunc(slices.Clone(g.sinks), func(s *sink) bool { return !s.info.Transactional })
}

// close releases whatever was opened.
func (g *graph) close() error {
	errs := []error{g.closeInputs()}
	for _, s := range g.sinks {
		if s.output != nil {
			errs = append(errs, s.output.Close())
		}
	}
	return errors.Join(errs...)
}

// closeInputs releases all but the sinks. It can be repeated.
func (g *graph) closeInputs() error {
	g.stopTasks()
	var errs []error
	if !g.closed {
		g.closed = true
		g.dropSpilledState()
		for _, s := range g.sources {
			if s.reader != nil {
				errs = append(errs, s.reader.Close())
			}
		}
		for _, table := range g.lookups {
			if table.spec.Lookup != nil {
				errs = append(errs, table.spec.Lookup.Close())
			}
		}
	}
	return errors.Join(errs...)
}
