package physical

import (
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// Lookup asks a table for the keys of each row. It is one task, which waits far more than it works, so that its cache
// and its bound on requests are the query's. The runtime makes its operator, which needs an open connection.
type Lookup struct {
	*logical.Lookup
	Places []int // of the keys
}

func (p *planner) lookup(n *logical.Lookup) Node {
	input := n.Input.Columns()
	return p.keyed(&Stage{Kind: "lookup", Lookup: &Lookup{n, placesOf(input, n.Keys)}}, n, feed{n.Input, logical.Passed(input), nil})
}
