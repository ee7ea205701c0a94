package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// A volatile call, such as that of a user's function, runs once for each row, even where syntax repeats it.

// caseCall binds CASE. The parser puts the subject of CASE x WHEN into every condition, so a volatile one
// becomes the parameter of a lambda.
func (b binder) caseCall(c *sql.Call) (*expr.Expr, error) {
	args, err := b.arguments(c, false)
	if err != nil {
		return nil, err
	}
	subject := subjectOf(c, 0)
	if subject == nil || subject != subjectOf(c, 2) || !isRandom(args[0]) {
		return b.Env.Call(c.Name, args...)
	}
	if value, err := b.bind(subject); err != nil || !isRandom(value) {
		return b.Env.Call(c.Name, args...)
	}
	call := func(name string, args ...sql.Expr) sql.Expr { return &sql.Call{At: c.At, Name: name, Args: args} }
	param, branches := []string{"subject of CASE"}, slices.Clone(c.Args)
	for i := 0; i+1 < len(branches); i += 2 {
		branches[i] = call("=", &sql.Name{Parts: param}, branches[i].(*sql.Call).Args[1])
	}
	results := call("transform", call("array", subject), &sql.Lambda{Params: param, Body: call("case", branches...)})
	return b.bind(call("[]", results, &sql.Constant{Type: types.Int, Value: int32(0)}))
}

// subjectOf returns the left side of the condition at place i of a CASE, if that is an equality from a script.
func subjectOf(c *sql.Call, i int) sql.Expr {
	if i+1 < len(c.Args) && c.Pos.Line > 0 {
		if condition, ok := c.Args[i].(*sql.Call); ok && condition.Name == "=" {
			return condition.Args[0]
		}
	}
	return nil
}

// computeVolatileArguments puts those of the block's aggregates into its input, which grouping sets then repeat.
func (g *block) computeVolatileArguments() {
	var items []Named
	once := func(e *expr.Expr) *expr.Expr {
		if e == nil || !isRandom(e) {
			return e
		}
		items = append(items, named(nameOf(e), e))
		return items[len(items)-1].Ref()
	}
	for i := range g.calls {
		call := new(*g.calls[i].Call)
		call.Filter = once(call.Filter)
		call.Args = mapped(call.Args, func(arg *expr.Expr) *expr.Expr {
			if call.Filter != nil && isRandom(arg) { // it must not run for a row that the filter drops
				arg, _ = expr.Env{}.Call("if", call.Filter, arg, expr.Literal(arg.Type, nil))
			}
			return once(arg)
		})
		g.calls[i].Call = call
	}
	g.input = extend(g.input, items)
}
