package agg

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func init() {
	register(
		Function{
			Name: "skewness", Signature: "skewness(x)", minArgs: 1, maxArgs: 1, Doc: "The population skewness.",
			bind: bindShape(func(m powers) float64 { return math.Sqrt(m.n) * m.third / math.Sqrt(m.second*m.second*m.second) }),
		},
		Function{
			Name: "kurtosis", Signature: "kurtosis(x)", minArgs: 1, maxArgs: 1, Doc: "The population excess kurtosis.",
			bind: bindShape(func(m powers) float64 { return m.n*m.fourth/(m.second*m.second) - 3 }),
		},
		Function{
			Name: "mode", Signature: "mode(x[, deterministic]), mode() WITHIN GROUP (ORDER BY x)", minArgs: 1, maxArgs: 3, bind: bindMode,
			Doc: "The most frequent value, and the smallest, or first in the order, of those that tie. It keeps every value.",
		},
	)
}

// powers holds a mean, and sums of powers of the distances from it.
type powers struct{ n, mean, second, third, fourth float64 }

// add takes in other rows. Conversions keep a compiler from fusing operations, so results agree across processors.
func (m *powers) add(o powers) {
	if o.n == 0 {
		return
	}
	a, b, delta := m.n, o.n, o.mean-m.mean
	d := delta / (a + b)
	cross := float64(delta * d * a * b)
	*m = powers{
		n:      a + b,
		mean:   m.mean + float64(d*b),
		second: m.second + o.second + cross,
		third:  m.third + o.third + float64(cross*d*(a-b)) + float64(3*d*(float64(a*o.second)-float64(b*m.second))),
		fourth: m.fourth + o.fourth + float64(cross*d*d*(a*a-a*b+b*b)) +
			float64(6*d*d*(float64(a*a*o.second)+float64(b*b*m.second))) + float64(4*d*(float64(a*o.third)-float64(b*m.third))),
	}
	if math.IsInf(m.mean, 0) {
		m.second = math.NaN()
	}
}

type shape struct {
	state.Cells[powers]
	result func(powers) float64
}

func bindShape(result func(powers) float64) func(expr.Env, *Call) error {
	return func(env expr.Env, c *Call) error {
		if err := c.coerceToDouble(env, 0); err != nil {
			return err
		}
		return c.returns(types.Double, func(*Call) Accumulator { return &shape{result: result} })
	}
}

func (a *shape) Update(groups []uint32, args []*vec.Vector) error {
	for row, x := range vec.Values[float64](args[0])[:len(groups)] {
		if !args[0].IsNull(row) {
			a.At[groups[row]].add(powers{n: 1, mean: x})
		}
	}
	return nil
}

func (a *shape) Merge(into, from uint32) error {
	a.At[into].add(a.At[from])
	return nil
}

func (a *shape) Result(out *vec.Vector, groups []uint32) error {
	for _, group := range groups {
		if m := a.At[group]; m.second == 0 {
			out.AppendNull()
		} else {
			vec.Append(out, a.result(m))
		}
	}
	return nil
}

func bindMode(_ expr.Env, c *Call) error {
	t := c.Args[0].Type
	if t.Contains(types.KindVariant) {
		return fault.Script("DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE", "mode cannot compare values of %s", t.SQL()).At(c.Args[0].Pos)
	} else if len(c.Args) > 1 && c.Args[1].Type.Kind != types.KindBoolean {
		return c.WrongType(1, "BOOLEAN")
	}
	return c.returns(t, func(c *Call) Accumulator {
		largest := len(c.Args) == 3 && c.Args[2].Value == true
		return newBag(c.Args[:1], false, func(out *vec.Vector, rows *vec.Batch) error {
			appendMode(out, rows, largest)
			return nil
		})
	})
}

func appendMode(out *vec.Vector, rows *vec.Batch, largest bool) {
	values, order := rows.Columns[0], make([]int, rows.Len)
	if rows.Len == 0 {
		out.AppendNull()
		return
	}
	for i := range order {
		order[i] = i
	}
	compare := func(i, j int) int { return vec.Compare(values, i, values, j) }
	slices.SortFunc(order, compare)
	best, most := 0, 0
	for start, end := 0, 0; start < len(order); start = end {
		for end < len(order) && compare(order[start], order[end]) == 0 {
			end++
		}
		if end-start > most || end-start == most && largest {
			best, most = order[start], end-start
		}
	}
	out.AppendRow(values, best)
}
