package analyzer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// A volatile call, such as that of a user's function, runs once for each row, even where syntax repeats it.

// caseCall binds CASE. The parser puts the subject of CASE x WHEN into every condition, so a volatile one
// becomes the parameter of a lambda.
func (b binder) caseCall(c *unresolved.Call) (*expr.Expr, error) {
	args, err := b.arguments(c, false)
	if err != nil {
		return nil, err
	}
	subject := subjectOf(c, 0)
	if subject == nil || subject != subjectOf(c, 2) || !args[0].IsRandom() {
		return b.Env.Call(c.Name, args...)
	}
	if value, err := b.bind(subject); err != nil || !value.IsRandom() {
		return b.Env.Call(c.Name, args...)
	}
	call := func(name string, args ...unresolved.Expr) unresolved.Expr {
		return &unresolved.Call{At: c.At, Name: name, Args: args}
	}
	param, branches := []string{"subject of CASE"}, slices.Clone(c.Args)
	for i := 0; i+1 < len(branches); i += 2 {
		branches[i] = call("=", &unresolved.Name{Parts: param}, branches[i].(*unresolved.Call).Args[1])
	}
	results := call("transform", call("array", subject), &unresolved.Lambda{Params: param, Body: call("case", branches...)})
	return b.bind(call("[]", results, &unresolved.Constant{Type: types.Int, Value: int32(0)}))
}

// subjectOf returns the left side of the condition at place i of a CASE, if that is an equality from a script.
func subjectOf(c *unresolved.Call, i int) unresolved.Expr {
	if i+1 < len(c.Args) && c.Pos.Line > 0 {
		if condition, ok := c.Args[i].(*unresolved.Call); ok && condition.Name == "=" {
			return condition.Args[0]
		}
	}
	return nil
}

// computeVolatileArguments puts those of the block's aggregates into its input, which grouping sets then repeat.
func (g *block) computeVolatileArguments() {
	var items []logical.Named
	once := func(e *expr.Expr) *expr.Expr {
		if e == nil || !e.IsRandom() {
			return e
		}
		items = append(items, logical.NewNamed(logical.NameOf(e), e))
		return items[len(items)-1].Ref()
	}
	for i := range g.calls {
		call := new(*g.calls[i].Call)
		call.Filter = once(call.Filter)
		call.Args = each.Map(call.Args, func(arg *expr.Expr) *expr.Expr {
			if call.Filter != nil && arg.IsRandom() { // it must not run for a row that the filter drops
				arg, _ = expr.Env{}.Call("if", call.Filter, arg, expr.Literal(arg.Type, nil))
			}
			return once(arg)
		})
		g.calls[i].Call = call
	}
	g.input = logical.Extend(g.input, items)
}
