package physical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// ReadView reads the rows of a view that runs once for all its readers.
type ReadView struct {
	step
	View *Write
}

func (p *planner) readView(n *logical.Shared) Node {
	if p.views[n] == nil {
		p.views[n] = &Write{Mode: n.Mode, Definition: FieldOf(n.Definition)}
	}
	view := p.views[n]
	if view.consumers = append(view.consumers, p.consumers...); !slices.Contains(view.ReadBy, p.write) {
		view.ReadBy = append(view.ReadBy, p.write)
	}
	return &ReadView{step: step{computes: []logical.Node{n}}, View: view}
}

// planViews follows the inserts. It takes each view after all its readers.
func (p *planning) planViews(shared []*logical.Shared) {
	for _, n := range slices.Backward(shared) {
		w := p.views[n]
		w.Name, w.Sink, w.DeadLetter = p.names.Unique("write", p.NameOf(n.View)), w.ReadBy[0].Sink, w.ReadBy[0].DeadLetter
		for _, reader := range w.ReadBy {
			w.Readers, w.Reach = append(w.Readers, reader.Readers...), max(w.Reach, reader.Reach)
			if reader.DeadLetter == nil { // a bad row would be lost to it without a word
				w.DeadLetter = nil
			}
		}
		w.Readers, p.Writes = slices.Compact(slices.Sorted(slices.Values(w.Readers))), append(p.Writes, w)
		w.Root = (&planner{planning: p, write: w, root: n.Input, consumers: w.consumers}).plan(n.Input)
	}
	for _, w := range slices.Backward(p.Writes) {
		for _, reader := range w.ReadBy {
			reader.Evicts = reader.Evicts || w.Evicts
		}
	}
}
