package logical

// Union emits the rows of all its branches, whose columns have the types of Output, place by place.
type Union struct {
	Branches []Node
	Output   []Column
}

func (n *Union) Columns() []Column { return n.Output }
func (n *Union) Inputs() []Node    { return n.Branches }

func (n *Union) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Union) { n.Branches = inputs })
}

func (n *Union) WithExprs(Rewrite) Node { return n }

func (n *Union) String() string {
	return "Union"
}
