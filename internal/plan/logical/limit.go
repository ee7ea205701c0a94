package logical

import (
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/data/words"
)

// Limit skips Offset rows and then keeps Count, or all if Count is negative.
type Limit struct {
	Input         Node
	Offset, Count int64
}

func (n *Limit) Columns() []Column { return n.Input.Columns() }
func (n *Limit) Inputs() []Node    { return []Node{n.Input} }

func (n *Limit) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Limit) { n.Input = inputs[0] })
}

func (n *Limit) WithExprs(Rewrite) Node { return n }

func (n *Limit) String() string {
	return "Limit" + words.If(n.Count >= 0, fmt.Sprint(" ", n.Count)) + words.If(n.Offset > 0, fmt.Sprint(" offset ", n.Offset))
}

// SortUnder returns the Sort whose first rows a Limit keeps, or nil.
func SortUnder(limit *Limit) *Sort {
	n := limit.Input
	for Is[*Project](n) {
		n = n.Inputs()[0]
	}
	sort, _ := n.(*Sort)
	return sort
}
