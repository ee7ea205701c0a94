package agg

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// The arguments are y and then x, so here the x of moments is the dependent variable.
func init() {
	regression := func(name, doc string, result func(moments) (float64, error)) Function {
		f := statistic(name, 2, doc, 1, result)
		f.Signature = name + "(y, x)"
		return f
	}
	register(
		ofPairs("regr_count", "The number of pairs in which neither is NULL. The other regr_ functions use just those.", "count", 0),
		ofPairs("regr_avgy", "The mean of y.", "avg", 0),
		ofPairs("regr_avgx", "The mean of x.", "avg", 1),
		regression("regr_syy", "The sum of the squared distances of y from its mean.", func(m moments) (float64, error) { return m.xx, nil }),
		regression("regr_sxx", "The sum of the squared distances of x from its mean.", func(m moments) (float64, error) { return m.yy, nil }),
		regression("regr_sxy", "The sum of the products of those distances.", func(m moments) (float64, error) { return m.xy, nil }),
		regression("regr_slope", "The slope of the least-squares line, or NULL if x is constant.", func(m moments) (float64, error) {
			return m.xy / m.yy, expr.Unless(m.yy != 0, expr.ErrNull)
		}),
		regression("regr_intercept", "Where that line meets the y axis.", func(m moments) (float64, error) {
			return m.x - float64(m.xy/m.yy*m.y), expr.Unless(m.yy != 0, expr.ErrNull)
		}),
		regression("regr_r2", "The coefficient of determination.", func(m moments) (float64, error) {
			if m.xx == 0 || m.yy == 0 {
				return 1, expr.Unless(m.yy != 0, expr.ErrNull)
			}
			r := m.xy / math.Sqrt(m.xx*m.yy)
			return r * r, nil
		}),
	)
}

// ofPairs is a plain aggregate of one argument, in the rows where the other is not NULL.
func ofPairs(name, doc, plain string, arg int) Function {
	return Function{
		Name: name, Signature: name + "(y, x)", Doc: doc, minArgs: 2, maxArgs: 2, neverNull: plain == "count",
		bind: func(env expr.Env, c *Call) error {
			for i := range c.Args {
				if c.Args[i].Type.IsNumeric() {
					continue
				} else if err := c.coerceToDouble(env, i); err != nil {
					return err
				}
			}
			value, err := env.Call("if", expr.IsNotNull(c.Args[1-arg]), c.Args[arg], expr.Null(types.Null))
			if err != nil {
				return err
			}
			inner, err := Bind(env, plain, []*expr.Expr{value})
			if err != nil {
				return err
			}
			c.Args = inner.Args
			return c.returns(inner.Type, func(*Call) Accumulator { return inner.New() })
		},
	}
}
