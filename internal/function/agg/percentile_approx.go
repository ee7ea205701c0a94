package agg

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func init() {
	register(Function{
		Name: "percentile_approx", Aliases: []string{"approx_percentile"}, minArgs: 2, maxArgs: 3,
		Signature: "percentile_approx(x, share | array(share, ...)[, accuracy])", bind: bindApproximatePercentile,
		Doc: "A value whose rank is within rows / accuracy of each share. The accuracy is 10000 by default.",
	})
}

func bindApproximatePercentile(env expr.Env, c *Call) error {
	t := c.Args[0].Type
	if t.Kind != types.KindDate && !t.IsTimestamp() && !t.IsInterval() {
		if err := c.coerceToDouble(env, 0); err != nil {
			return err
		} else if !t.IsNumeric() {
			t = types.Double
		}
	}
	wanted, err := c.shares(env, 1)
	if err != nil {
		return err
	}
	accuracy := any(int64(10000))
	if len(c.Args) == 3 {
		if err := c.coerce(env, 2, types.BigInt, (*types.Type).IsIntegral); err != nil {
			return err
		}
		if accuracy, err = c.constant(2); err != nil {
			return err
		}
	}
	n := accuracy.(int64)
	if n < 1 || n > math.MaxInt32 {
		return fault.Script("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "the accuracy of %s must be a positive INT", c.Name).At(c.Args[2].Pos)
	}
	return c.returns(wanted.resultType(t), func(*Call) Accumulator { return &quantiles{wanted: wanted, accuracy: n} })
}

// sample is a value with the least and the greatest rank, from 1, that it may have among all values.
type sample struct {
	value     float64
	low, high int64
}

// summary is Greenwald and Khanna's: samples in order, with the smallest and the largest value among them.
type summary []sample

func (s summary) count() int64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].low
}

// merged summarises the values of both, with no larger relative error than they have.
func merged(a, b summary) summary {
	out := make(summary, 0, len(a)+len(b))
	take := func(s sample, other summary, next int) {
		if next > 0 {
			s.low += other[next-1].low
		}
		if next < len(other) {
			s.high += other[next].high - 1
		} else {
			s.high += other.count()
		}
		out = append(out, s)
	}
	for i, j := 0, 0; i < len(a) || j < len(b); {
		if j == len(b) || i < len(a) && vec.CompareFloats(a[i].value, b[j].value) <= 0 {
			take(a[i], b, j)
			i++
		} else {
			take(b[j], a, i)
			j++
		}
	}
	return out
}

// thinned drops, in place, each sample whose neighbours' ranks are at most gap apart.
func (s summary) thinned(gap int64) summary {
	kept := s[:0]
	for i, candidate := range s {
		if i == 0 || i == len(s)-1 || s[i+1].high-kept[len(kept)-1].low > gap {
			kept = append(kept, candidate)
		}
	}
	return kept
}

// at returns the value whose rank is surest to be near the given one.
func (s summary) at(rank int64) float64 {
	i := sort.Search(len(s)-1, func(i int) bool { return s[i].high-rank >= rank-s[i].low })
	if i > 0 && rank-s[i-1].low < s[i].high-rank {
		i--
	}
	return s[i].value
}

// quantiles keeps words for each group: the number of samples, the samples, and the values that are in no sample yet.
type quantiles struct {
	state.Blobs
	wanted   shares
	accuracy int64
	scratch  []byte
	values   []float64
}

const (
	word       = 8
	sampleSize = 3 * word
)

func wordAt(b []byte, i int) uint64 { return binary.LittleEndian.Uint64(b[i*word:]) }

func (a *quantiles) parts(group uint32) (samples, pending []byte) {
	held := a.Get(group)
	if len(held) == 0 {
		return nil, nil
	}
	end := word + int(wordAt(held, 0))*sampleSize
	return held[word:end], held[end:]
}

func (a *quantiles) summaryOf(group uint32) summary {
	samples, pending := a.parts(group)
	a.values = a.values[:0]
	for i := range len(pending) / word {
		a.values = append(a.values, -math.Float64frombits(wordAt(pending, i)))
	}
	slices.Sort(a.values) // which puts NaN first, so the values are negated and then read backwards
	old, fresh := make(summary, len(samples)/sampleSize), make(summary, len(a.values))
	for i := range old {
		old[i] = sample{math.Float64frombits(wordAt(samples, 3*i)), int64(wordAt(samples, 3*i+1)), int64(wordAt(samples, 3*i+2))}
	}
	for i := range fresh {
		fresh[i] = sample{-a.values[len(fresh)-1-i], int64(i + 1), int64(i + 1)}
	}
	return merged(old, fresh)
}

func (a *quantiles) store(group uint32, s summary) {
	s = s.thinned(2 * s.count() / a.accuracy)
	a.scratch = binary.LittleEndian.AppendUint64(a.scratch[:0], uint64(len(s)))
	for _, each := range s {
		for _, w := range [...]uint64{math.Float64bits(each.value), uint64(each.low), uint64(each.high)} {
			a.scratch = binary.LittleEndian.AppendUint64(a.scratch, w)
		}
	}
	a.Set(group, a.scratch)
}

// add takes in encoded values. They are summarised only once that saves room, so small groups stay exact.
func (a *quantiles) add(group uint32, values []byte) {
	if len(a.Get(group)) == 0 {
		var none [word]byte
		a.Set(group, none[:])
	}
	a.Append(group, values)
	if _, pending := a.parts(group); int64(len(pending)/word) > max(3*a.accuracy, 256) {
		a.store(group, a.summaryOf(group))
	}
}

func (a *quantiles) Update(groups []uint32, args []*vec.Vector) error {
	return present(len(groups), args[:1], func(from, to int) error {
		var encoded [word]byte
		for row := from; row < to; row++ {
			binary.LittleEndian.PutUint64(encoded[:], math.Float64bits(asDouble(args[0], row)))
			a.add(groups[row], encoded[:])
		}
		return nil
	})
}

// asDouble returns a DOUBLE, or the number as which a date, a timestamp or an interval is kept.
func asDouble(v *vec.Vector, row int) float64 {
	switch {
	case v.Type.Kind == types.KindDouble:
		return vec.Values[float64](v)[row]
	case v.Type.Width() == 1:
		return float64(vec.Values[int8](v)[row])
	case v.Type.Width() == 2:
		return float64(vec.Values[int16](v)[row])
	case v.Type.Width() == 4:
		return float64(vec.Values[int32](v)[row])
	default:
		return float64(vec.Values[int64](v)[row])
	}
}

// appendDouble appends a value that was of out's type before it became a DOUBLE.
func appendDouble(out *vec.Vector, x float64) {
	switch t := out.Type; {
	case t.Kind == types.KindDouble:
		vec.Append(out, x)
	case t.Kind == types.KindFloat:
		vec.Append(out, float32(x))
	case t.Kind == types.KindDecimal:
		if n, fits := decimal.FromFloat(x, t); fits {
			vec.Append(out, n)
		} else {
			out.AppendNull()
		}
	case t.Width() == 1:
		vec.Append(out, int8(x))
	case t.Width() == 2:
		vec.Append(out, int16(x))
	case t.Width() == 4:
		vec.Append(out, int32(x))
	case x >= math.MaxInt64:
		vec.Append(out, int64(math.MaxInt64))
	default:
		vec.Append(out, int64(x))
	}
}

func (a *quantiles) Merge(into, from uint32) error {
	if samples, pending := a.parts(from); len(samples) == 0 {
		a.add(into, slices.Clone(pending))
	} else {
		a.store(into, merged(a.summaryOf(into), a.summaryOf(from)))
	}
	return nil
}

func (a *quantiles) Result(out *vec.Vector, groups []uint32) error {
	for _, group := range groups {
		s := a.summaryOf(group)
		if len(s) == 0 {
			out.AppendNull()
			continue
		}
		a.wanted.appendResult(out, func(to *vec.Vector, share float64) {
			appendDouble(to, s.at(int64(math.Ceil(share*float64(s.count())))))
		})
	}
	return nil
}
