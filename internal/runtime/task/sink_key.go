package task

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/changelog"
)

// netByKey puts a stage before a sink that has a key, so that the sink sees each key at most once in an epoch.
// Each write has consolidated its changes by then, so no insert has a delete of the same row beside it.
func (g *Graph) netByKey(s *Sink) {
	if len(s.Info.Key) == 0 {
		return
	}
	var columns []logical.Column
	for _, field := range s.rowType.Fields {
		columns = append(columns, logical.Column{ID: expr.NewColumnID(), Name: field.Name, Type: field.Type})
	}
	row, keys, keyTypes := each.Map(columns, logical.Column.Ref), []*expr.Expr(nil), []*types.Type(nil)
	for _, name := range s.Info.Key {
		key := row[types.IndexOf(s.rowType.Fields, name)]
		keys, keyTypes = append(keys, key), append(keyTypes, key.Type)
	}
	netting := &stage{write: &write{Write: &physical.Write{}}, owner: s.name + "/latest", operatorName: "latest", keyed: true, output: s.input, vertex: &s.vertex}
	netting.newOperator = func(env operator.Env) operator.Keyed {
		return changelog.NewLatest(env, keyTypes, types.Of(s.rowType.Fields))
	}
	in := netting.addInput(columns, lateColumns{})
	g.stages = append(g.stages, netting)
	s.input = func(t *task) operator.Output {
		env := operator.Env{Input: logical.IDs(columns), Clock: &t.clock, Out: in.newExchange(t)}
		return operator.NewSelect(env, nil, slices.Concat(row, keys))
	}
}
