package physical

import (
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// feed is an input of a stage. Of each row the stage gets the carried values, on the shard that owns the row's keys.
type feed struct {
	node    logical.Node
	carried []logical.Named
	keys    []*expr.Expr
}

// keyed completes the stage of a node, with one input, or with two whose keys have the same types.
func (p *planner) keyed(s *Stage, n logical.Node, feeds ...feed) *Stage {
	s.Name, s.Sharded = p.names.Unique("stage", p.write.Name+"/"+s.Kind), len(feeds[0].keys) > 0
	if s.computes = append(s.computes, n); s.State != nil && logical.IsStreaming(n) {
		p = p.describeState(s, n)
	}
	for _, f := range feeds {
		f, late := p.withLateRows(f)
		input := p.selectFrom(f.node, nil, append(expressionsOf(f.carried), f.keys...))
		exchange := &Exchange{step: stepOf(input), Columns: logical.ColumnsOf(f.carried), Keys: f.keys, Late: late}
		s.Exchanges, s.inputs = append(s.Exchanges, exchange), append(s.inputs, exchange)
	}
	return s
}
