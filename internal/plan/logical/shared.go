package logical

import (
	"github.com/mbatch-engine/mbatch/connector"
)

// Shared is a view that runs once for all the writes that read it. No rule moves anything into it or out of it.
type Shared struct {
	Input Node
	// View is the analysed plan, and Definition tells it from others in any run.
	View       Node
	Definition Term
	Mode       connector.OutputMode

	Needed ColumnSet // by any reader
}

func (n *Shared) Columns() []Column      { return n.Input.Columns() }
func (n *Shared) Inputs() []Node         { return []Node{n.Input} }
func (n *Shared) WithInputs([]Node) Node { return n /* all its readers hold the one node */ }
func (n *Shared) WithExprs(Rewrite) Node { return n }

func (n *Shared) String() string {
	return "View that runs once for all its readers"
}

// SharedIn returns the views that some optimized plans share, each after those that it reads.
func SharedIn(plans ...Node) (views []*Shared) {
	VisitOnce(plans, func(n Node) {
		if view, ok := n.(*Shared); ok {
			views = append(views, view)
		}
	})
	return views
}
