package plan

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// intersectOrExcept keeps the rows of the first input that are in all the others, or in none of them.
func (a Analyzer) intersectOrExcept(operation *sql.SetOperation) (*Relation, error) {
	inputs, err := tryMapped(operation.Inputs, a.Analyze)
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
	union := both.Node.(*Union)
	if all {
		return a.compareCounts(union, intersect)
	}
	join := &Join{Kind: AntiJoin, Left: union.Branches[0], Right: union.Branches[1]}
	if intersect {
		join.Kind = SemiJoin
	}
	var equal []*expr.Expr
	for i, column := range join.Left.Columns() {
		equal = append(equal, called("<=>", column.Ref(), join.Right.Columns()[i].Ref()))
	}
	if join.Condition = allOf(equal); IsStreaming(join) && !Retracts(Optimize(join)) {
		return relationOf(&Deduplicate{Input: join, Keys: IDs(join.Columns())}), nil
	}
	return relationOf(join).distinct()
}

// compareCounts counts each distinct row in the two branches, and repeats it as often as is left.
func (a Analyzer) compareCounts(union *Union, intersect bool) (*Relation, error) {
	isLeft := newColumn("is_left", types.Boolean)
	tagged := &Union{Output: append(union.Output[:len(union.Output):len(union.Output)], isLeft)}
	for side, branch := range union.Branches {
		branch, _ = added(branch, isLeft.Name, expr.Literal(types.Boolean, side == leftSide))
		tagged.Branches = append(tagged.Branches, branch)
	}
	counted := &Aggregate{Input: tagged, Keys: passed(union.Output)}
	for side, test := range []*expr.Expr{isLeft.Ref(), called("not", isLeft.Ref())} {
		call, err := agg.Bind(a.Env, "count_if", []*expr.Expr{test})
		if err != nil {
			return nil, err
		}
		counted.Calls = append(counted.Calls, AggregateCall{newColumn(sideNames[side]+"_count", call.Type), call})
	}
	combine := "-"
	if intersect {
		combine = "least"
	}
	copies, err := a.Env.Cast(called(combine, counted.Calls[leftSide].Ref(), counted.Calls[rightSide].Ref()), types.Int)
	if err != nil {
		return nil, err
	}
	rows, err := a.Env.Generator("explode", []*expr.Expr{called("array_repeat", alwaysTrue, copies)})
	if err != nil {
		return nil, err
	}
	repeated := &Generate{Input: counted, Rows: rows, Keep: IDs(union.Output), Generated: []Column{newColumn("copy", types.Boolean)}}
	return newRelation(repeated, scopeOf(union.Output), nil), nil
}
