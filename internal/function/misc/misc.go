// Package misc has the functions of chance, errors and the session.
package misc

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("other",
		expr.Func("typeof", "x", "The name of x's type.", func(c *expr.Call) *expr.Expr { return expr.TextLiteral(c.Args[0].Type.String()) }),
		expr.Func("raise_error", "message", "Stops the query with the message.", bindRaiseError),
		expr.Func("assert_true", "condition[, message]", "NULL if the condition is true; otherwise it stops the query.", bindAssert),
	)
}

func bindRaiseError(c *expr.Call) *expr.Expr {
	return c.Want(types.String).Lenient(types.Null, expr.EachRow(func(f *expr.Frame, i int) error {
		message, _ := f.Args[0].Get(i).(string)
		return fault.Data("USER_RAISED_EXCEPTION", "%s", message)
	}))
}

func bindAssert(c *expr.Call) *expr.Expr {
	c.Optional(2, expr.TextLiteral("'"+c.Args[0].String()+"' is not true!"))
	return c.Call("if", c.Args[0], expr.Null(types.Null), c.Call("raise_error", c.Args[1]))
}
