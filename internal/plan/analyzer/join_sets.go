package analyzer

import (
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/optimizer"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// intersectOrExcept keeps the rows of the first input that are in all the others, or in none of them.
func (a Analyzer) intersectOrExcept(operation *unresolved.SetOperation) (*Relation, error) {
	inputs, err := each.Try(operation.Inputs, a.Analyze)
	if err != nil {
		return nil, err
	}
	r := inputs[0]
	for _, other := range inputs[1:] {
		if r, err = a.compare(r, other, operation.Operator == "INTERSECT", operation.All); err != nil {
			return nil, fault.Locate(err, operation.Pos)
		}
	}
	return r, nil
}

// compare is INTERSECT or else EXCEPT, of distinct rows or with ALL. Columns meet by place, and NULL equals NULL.
func (a Analyzer) compare(left, right *Relation, intersect, all bool) (*Relation, error) {
	both, err := a.union(left, right.fresh()) // for its checks and casts
	if err == nil {
		err = checkComparable(both.columns)
	}
	if err != nil {
		return nil, err
	}
	union := both.Node.(*logical.Union)
	if all {
		return a.compareCounts(union, intersect)
	}
	join := &logical.Join{Kind: logical.AntiJoin, Left: union.Branches[0], Right: union.Branches[1]}
	if intersect {
		join.Kind = logical.SemiJoin
	}
	var equal []*expr.Expr
	for i, column := range join.Left.Columns() {
		equal = append(equal, logical.Called("<=>", column.Ref(), join.Right.Columns()[i].Ref()))
	}
	if join.Condition = logical.AllOf(equal); logical.IsStreaming(join) && !logical.Retracts(optimizer.Optimize(join)) {
		return relationOf(&logical.Deduplicate{Input: join, Keys: logical.IDs(join.Columns())}), nil
	}
	return relationOf(join).distinct()
}

// compareCounts counts each distinct row in the two branches, and repeats it as often as is left.
func (a Analyzer) compareCounts(union *logical.Union, intersect bool) (*Relation, error) {
	isLeft := logical.NewColumn("is_left", types.Boolean)
	tagged := &logical.Union{Output: append(union.Output[:len(union.Output):len(union.Output)], isLeft)}
	for side, branch := range union.Branches {
		branch, _ = logical.Added(branch, isLeft.Name, expr.Literal(types.Boolean, side == logical.Left))
		tagged.Branches = append(tagged.Branches, branch)
	}
	counted := &logical.Aggregate{Input: tagged, Keys: logical.Passed(union.Output)}
	for side, test := range []*expr.Expr{isLeft.Ref(), logical.Called("not", isLeft.Ref())} {
		call, err := agg.Bind(a.Env, "count_if", []*expr.Expr{test})
		if err != nil {
			return nil, err
		}
		counted.Calls = append(counted.Calls, logical.AggregateCall{Column: logical.NewColumn(logical.SideNames[side]+"_count", call.Type), Call: call})
	}
	combine := "-"
	if intersect {
		combine = "least"
	}
	copies, err := a.Env.Cast(logical.Called(combine, counted.Calls[logical.Left].Ref(), counted.Calls[logical.Right].Ref()), types.Int)
	if err != nil {
		return nil, err
	}
	rows, err := a.Env.Generator("explode", []*expr.Expr{logical.Called("array_repeat", alwaysTrue, copies)})
	if err != nil {
		return nil, err
	}
	repeated := &logical.Generate{Input: counted, Rows: rows, Keep: logical.IDs(union.Output), Generated: []logical.Column{logical.NewColumn("copy", types.Boolean)}}
	return newRelation(repeated, scopeOf(union.Output), nil), nil
}
