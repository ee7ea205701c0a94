package task

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// view is a logical.Shared, with the places that read it. It runs as a write of its own, with its own watermark.
type view struct {
	outputs   []builder
	readers   []*write
	consumers []*deploy.State
}

func (c *compiler) readView(n *logical.Shared, out builder) {
	if c.views[n] == nil {
		c.views[n] = &view{}
	}
	v := c.views[n]
	v.outputs, v.consumers = append(v.outputs, out), append(v.consumers, c.consumers...)
	if !slices.Contains(v.readers, c.write) {
		v.readers = append(v.readers, c.write)
	}
}

// compileViews follows the writes. It takes each view after all its readers.
func (g *Graph) compileViews(shared []*logical.Shared) error {
	for _, n := range slices.Backward(shared) {
		v := g.views[n]
		first := v.readers[0]
		w := &write{
			Name: g.uniqueName("write", g.nameOf(n.View)), mode: n.Mode, Sink: first.Sink, deadLetter: first.deadLetter,
			view: FieldOf(n.Definition), feeds: v.readers,
		}
		w.Key = "view " + w.Name
		for _, reader := range v.readers {
			w.readers, w.reach = append(w.readers, reader.readers...), max(w.reach, reader.reach)
			if reader.deadLetter == nil { // a bad row would be lost to it without a word
				w.deadLetter = nil
			}
		}
		w.readers, g.writes = slices.Compact(slices.Sorted(slices.Values(w.readers))), append(g.writes, w)
		later := g.stages
		g.stages = nil
		c := &compiler{Graph: g, write: w, root: n.Input, consumers: v.consumers}
		if err := c.compile(n.Input, endIsolation(teeTo(v.outputs))); err != nil {
			return err
		}
		g.stages = append(g.stages, later...)
	}
	for _, w := range slices.Backward(g.writes) {
		for _, reader := range w.feeds {
			reader.trackers, reader.stages = append(reader.trackers, w.trackers...), append(reader.stages, w.stages...)
			reader.evicts = reader.evicts || w.evicts
		}
	}
	return nil
}

// nameOf returns the name of the table or view that is nearest above n.
func (j Job) nameOf(n logical.Node) string {
	for level := j.Named; len(level) > 0; {
		var next []NamedPlan
		for _, named := range level {
			if named.Plan == n {
				return named.Name
			}
			for _, input := range named.Plan.Inputs() {
				next = append(next, NamedPlan{named.Name, input})
			}
		}
		level = next
	}
	return "view"
}

func teeTo(outputs []builder) builder {
	return func(t *task) operator.Output {
		var all tee
		for _, output := range outputs {
			all = append(all, output(t))
		}
		return all
	}
}

type tee []operator.Output

func (t tee) Push(b *vec.Batch) error {
	for _, out := range t {
		if err := out.Push(b); err != nil {
			return err
		}
	}
	return nil
}
