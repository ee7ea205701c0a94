package agg

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	register(
		Function{
			Name: "percentile", Signature: "percentile(x, share | array(share, ...)[, frequency])", minArgs: 2, maxArgs: 3,
			Doc: "The exact percentile at each share from 0 to 1, interpolated. It keeps every value.", bind: bindPercentile,
		},
		Function{
			Name: "percentile_disc", Signature: "percentile_disc(share) WITHIN GROUP (ORDER BY x)", minArgs: 3, maxArgs: 3,
			Doc: "The first value at or past the share of the rows. It keeps every value.", bind: bindPercentile,
		},
		Function{
			Name: "median", Signature: "median(x)", minArgs: 1, maxArgs: 1, Doc: "The percentile at 0.5.",
			bind: func(env expr.Env, c *Call) error {
				c.Args = append(c.Args, expr.Literal(types.Double, 0.5))
				return bindPercentile(env, c)
			},
		},
	)
}

// shares is the constant argument of a percentile: one share, or an array of them.
type shares struct {
	values  []float64
	isArray bool
	// A discrete percentile is one of the values, which may be counted from the largest.
	discrete, descending bool
}

func (c *Call) shares(env expr.Env, arg int) (result shares, err error) {
	if result.isArray = c.Args[arg].Type.Kind == types.KindArray; result.isArray {
		c.Args[arg], err = env.Cast(c.Args[arg], types.Array(types.Double))
	} else {
		err = c.coerceToDouble(env, arg)
	}
	if err != nil {
		return result, err
	}
	constant, err := c.constant(arg)
	if err != nil {
		return result, err
	}
	values := []any{constant}
	if result.isArray {
		values = constant.([]any)
	}
	for _, value := range values {
		share, ok := value.(float64)
		if !ok || !(0 <= share && share <= 1) {
			return result, fault.Script("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "the shares of %s must be from 0 to 1", c.Name).At(c.Args[arg].Pos)
		}
		result.values = append(result.values, share)
	}
	return result, nil
}

// resultType returns the type of the percentiles of values of type t.
func (s shares) resultType(t *types.Type) *types.Type {
	if s.isArray {
		return types.Array(t)
	}
	return t
}

// appendResult appends one row to out, for which add appends the percentile at each share.
func (s shares) appendResult(out *vec.Vector, add func(to *vec.Vector, share float64)) {
	switch {
	case len(s.values) == 0:
		out.AppendNull()
	case s.isArray:
		for _, share := range s.values {
			add(out.Children[0], share)
		}
		out.EndNested()
	default:
		add(out, s.values[0])
	}
}

func bindPercentile(env expr.Env, c *Call) error {
	t := types.Double
	if given := c.Args[0].Type; given.IsInterval() {
		t = map[types.Kind]*types.Type{types.KindYearMonth: types.YearMonth, types.KindDayTime: types.DayTime}[given.Kind]
	} else if err := c.coerceToDouble(env, 0); err != nil {
		return err
	}
	wanted, err := c.shares(env, 1)
	if err != nil {
		return err
	}
	if wanted.discrete = c.Name == "percentile_disc"; wanted.discrete {
		wanted.descending = c.Args[2].Value == true
		return c.returns(wanted.resultType(t), func(c *Call) Accumulator { return newBag(c.Args[:1], false, wanted.appendExact) })
	}
	// The bag keeps the leading arguments, so the frequency goes before the shares.
	if len(c.Args) == 3 {
		if err := c.coerce(env, 2, types.BigInt, (*types.Type).IsIntegral); err != nil {
			return err
		}
		c.Args[1], c.Args[2] = c.Args[2], c.Args[1]
	}
	return c.returns(wanted.resultType(t), func(c *Call) Accumulator {
		return newBag(c.Args[:len(c.Args)-1], false, wanted.appendExact)
	})
}

// ranked is a value, and how many rows have it or, once sorted, have it or a smaller one.
type ranked struct {
	value float64
	rows  int64
}

func (s shares) appendExact(out *vec.Vector, rows *vec.Batch) error {
	sorted := make([]ranked, 0, rows.Len)
	for row := range rows.Len {
		frequency := int64(1)
		if len(rows.Columns) > 1 {
			frequency, _ = rows.Columns[1].Get(row).(int64)
		}
		if frequency < 0 {
			return fault.Data("NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION", "percentile was given the frequency %d", frequency)
		}
		if frequency > 0 {
			sorted = append(sorted, ranked{asDouble(rows.Columns[0], row), frequency})
		}
	}
	if len(sorted) == 0 {
		out.AppendNull()
		return nil
	}
	slices.SortFunc(sorted, func(a, b ranked) int { return vec.CompareFloats(a.value, b.value) })
	for i := range sorted[1:] {
		sorted[i+1].rows += sorted[i].rows
	}
	at := func(place float64) float64 {
		i, _ := slices.BinarySearchFunc(sorted, int64(place)+1, func(r ranked, rank int64) int { return int(r.rows - rank) })
		return sorted[min(i, len(sorted)-1)].value
	}
	s.appendResult(out, func(to *vec.Vector, share float64) {
		count := float64(sorted[len(sorted)-1].rows)
		place := share * (count - 1)
		if s.discrete {
			if place = max(math.Ceil(share*count)-1, 0); s.descending {
				place = count - 1 - place
			}
		}
		below, above := math.Floor(place), math.Ceil(place)
		result := at(below)
		if next := at(above); vec.CompareFloats(result, next) != 0 {
			result = float64((above-place)*result) + float64((place-below)*next)
		}
		appendDouble(to, result)
	})
	return nil
}
