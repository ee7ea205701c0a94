package agg

import (
	"errors"
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func init() {
	register(
		statistic("var_samp", 1, "The sample variance.", 2, func(m moments) (float64, error) { return m.xx / (m.n - 1), nil }, "variance"),
		statistic("var_pop", 1, "The population variance.", 1, func(m moments) (float64, error) { return m.xx / m.n, nil }),
		statistic("stddev_samp", 1, "The sample standard deviation.", 2,
			func(m moments) (float64, error) { return math.Sqrt(m.xx / (m.n - 1)), nil }, "stddev", "std"),
		statistic("stddev_pop", 1, "The population standard deviation.", 1,
			func(m moments) (float64, error) { return math.Sqrt(m.xx / m.n), nil }),
		statistic("covar_samp", 2, "The sample covariance.", 2, func(m moments) (float64, error) { return m.xy / (m.n - 1), nil }),
		statistic("covar_pop", 2, "The population covariance.", 1, func(m moments) (float64, error) { return m.xy / m.n, nil }),
		statistic("corr", 2, "Pearson's correlation.", 2, correlation),
	)
}

func correlation(m moments) (float64, error) {
	spread := math.Sqrt(m.xx * m.yy)
	if spread == 0 {
		return 0, fault.Data("DIVIDE_BY_ZERO", "corr is not defined where one argument is constant").
			WithHint("Use try_divide(covar_pop(x, y), stddev_pop(x) * stddev_pop(y)) to get NULL there.")
	}
	return m.xy / spread, nil
}

// statistic returns a function of one or two doubles, which is NULL for fewer than leastRows rows.
func statistic(name string, args int, doc string, leastRows float64, result func(moments) (float64, error), aliases ...string) Function {
	return Function{
		Name: name, Aliases: aliases, Signature: name + []string{"(x)", "(x, y)"}[args-1], Doc: doc, minArgs: args, maxArgs: args,
		bind: func(env expr.Env, c *Call) error {
			for arg := range c.Args {
				if err := c.coerceToDouble(env, arg); err != nil {
					return err
				}
			}
			return c.returns(types.Double, func(*Call) Accumulator { return &momentSums{leastRows: leastRows, result: result} })
		},
	}
}

// moments holds means, and sums of products of the distances from them. Unlike raw sums, these do not cancel out.
type moments struct{ n, x, y, xx, yy, xy float64 }

// add takes in other rows. Conversions keep a compiler from fusing operations, so results agree across processors.
func (m *moments) add(other moments) {
	n := m.n + other.n
	if other.n == 0 {
		return
	}
	dx, dy, weight := other.x-m.x, other.y-m.y, m.n*other.n/n
	*m = moments{
		n:  n,
		x:  m.x + float64(dx/n*other.n),
		y:  m.y + float64(dy/n*other.n),
		xx: m.xx + other.xx + float64(dx*weight*dx),
		yy: m.yy + other.yy + float64(dy*weight*dy),
		xy: m.xy + other.xy + float64(dx*weight*dy),
	}
	// No distance from an infinite mean is defined.
	if math.IsInf(m.x, 0) {
		m.xx, m.xy = math.NaN(), math.NaN()
	}
	if math.IsInf(m.y, 0) {
		m.yy, m.xy = math.NaN(), math.NaN()
	}
}

type momentSums struct {
	state.Cells[moments]
	leastRows float64
	result    func(moments) (float64, error)
}

func (a *momentSums) Update(groups []uint32, args []*vec.Vector) error {
	xs, ys := vec.Values[float64](args[0]), vec.Values[float64](args[len(args)-1])
	return present(len(groups), args, func(from, to int) error {
		for row := from; row < to; row++ {
			a.At[groups[row]].add(moments{n: 1, x: xs[row], y: ys[row]})
		}
		return nil
	})
}

func (a *momentSums) Merge(into, from uint32) error {
	a.At[into].add(a.At[from])
	return nil
}

func (a *momentSums) Result(out *vec.Vector, groups []uint32) error {
	for _, group := range groups {
		if a.At[group].n < a.leastRows {
			out.AppendNull()
			continue
		}
		result, err := a.result(a.At[group])
		switch {
		case errors.Is(err, expr.ErrNull):
			out.AppendNull()
		case err != nil:
			return err
		default:
			vec.Append(out, result)
		}
	}
	return nil
}
