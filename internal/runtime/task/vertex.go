package task

import (
	"slices"
	"sync/atomic"

	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// The kinds of vertex.
const (
	sourceVertex   = "source"
	operatorVertex = "operator"
	sinkVertex     = "sink"
)

// vertex is a box of the graph as users see it: a source or a keyed operator, with the stateless steps after it, or a sink.
type vertex struct {
	kind, name, description string
	inputs                  []*vertex
	steps                   []string // of the physical plan, in the order in which rows meet them

	// How many tasks are at work in it, and how many of those wait for their output.
	active, blocked atomic.Int32
	rowsIn, rowsOut atomic.Int64
	askedAt         atomic.Int64 // when a source's Plan that is under way began, in nanoseconds, or 0

	// The monitor's.
	busyRatio, blockedRatio ratio
	counts                  [sampleCount + 1][2]int64
}

// linkVertices lists the graph's vertices, each after its inputs.
func (g *Graph) linkVertices() {
	link := func(from *vertex, endpoints []endpoint) {
		for _, e := range endpoints {
			if to := e.target(); to != from && !slices.Contains(to.inputs, from) {
				to.inputs = append(to.inputs, from)
			}
		}
	}
	for _, s := range g.Sources {
		s.vertex.kind, s.vertex.name, s.vertex.description = sourceVertex, s.Name, s.Table.Info.Description
		link(&s.vertex, g.workers[0].endpointsOf[s])
		g.vertices = append(g.vertices, &s.vertex)
	}
	for _, s := range g.stages {
		if link(s.vertex, s.shards[0].endpoints); s.vertex.kind == operatorVertex {
			s.vertex.name, s.vertex.description = s.owner, s.operatorName
			g.vertices = append(g.vertices, s.vertex)
		}
	}
	for _, s := range g.Sinks {
		g.vertices = append(g.vertices, &s.vertex)
	}
}

// enter counts the task as at work in a vertex, until leave.
func (t *task) enter(v *vertex) {
	t.vertex = v
	v.active.Add(1)
}

func (t *task) leave() { t.vertex.active.Add(-1) }

// handOver counts rows that leave the task's vertex for another.
func (t *task) handOver(to *vertex, rows int) {
	if to != t.vertex {
		t.vertex.rowsOut.Add(int64(rows))
		to.rowsIn.Add(int64(rows))
	}
}

// inSink counts the task as blocked, and a sink as at work, during a call of that sink.
func (t *task) inSink(s *Sink, call func() error) error {
	if t.vertex != &s.vertex {
		t.vertex.blocked.Add(1)
		defer t.vertex.blocked.Add(-1)
	}
	return s.atWork(call)
}

// atWork counts a sink as at work during a call.
func (s *Sink) atWork(call func() error) error {
	s.vertex.active.Add(1)
	defer s.vertex.active.Add(-1)
	return call()
}

// HoldingSources counts the sources that have a backlog as blocked during a call. A micro-batch makes them wait
// for its last rows and its commit, where continuous mode would for a full queue.
func (g *Graph) HoldingSources(call func() error) error {
	for _, s := range g.Sources {
		if s.Unread > 0 {
			s.vertex.blocked.Add(1)
			defer s.vertex.blocked.Add(-1)
		}
	}
	return call()
}

// show adds the steps of a chain, which has them from the last to the first.
func (v *vertex) show(chain []logical.Node) {
	const longest = 200
	for _, step := range slices.Backward(chain) {
		v.steps = append(v.steps, words.Shorten(step.String(), longest))
	}
}
