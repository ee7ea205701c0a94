package math

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Go's functions are less exact than the JVM's in places that users notice, such as log10(1000) and pow(1.1, 10).
// These correct them with a pair of doubles, which has about 106 bits.

// pair is the unrounded sum of two doubles, of which low is at most half a unit in the last place of high.
type pair struct{ high, low float64 }

func sumOf(a, b float64) pair {
	sum := a + b
	fromB := sum - a
	return pair{sum, (a - (sum - fromB)) + (b - fromB)}
}

func (p pair) plus(q pair) pair {
	sum := sumOf(p.high, q.high)
	return sumOf(sum.high, sum.low+p.low+q.low)
}

func (p pair) times(q pair) pair {
	product := float64(p.high * q.high)
	return sumOf(product, math.FMA(p.high, q.high, -product)+p.high*q.low+p.low*q.high)
}

func (p pair) over(q pair) pair {
	first := p.high / q.high
	return sumOf(first, p.plus(q.times(pair{high: -first})).high/q.high)
}

var (
	pairLn2    = pair{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}
	pairLog10E = pair{math.Log10E, math.Log10E - 0x1.bcb7b1526e50ep-2}
	pairThird  = pair{1.0 / 3, 1.0/3 - 0x1.5555555555555p-2}
	pairFifth  = pair{0.2, 0.2 - 0x1.999999999999ap-3}
)

// logPair is the logarithm of a positive finite number, by the series of 2 * atanh((m - 1) / (m + 1)).
func logPair(x float64) pair {
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = 2*m, exponent-1
	}
	s := pair{high: m - 1}.over(sumOf(m, 1))
	square, tail := s.times(s), 0.0
	for k := 29.0; k > 5; k -= 2 {
		tail = (tail + 1/k) * square.high
	}
	series := pairFifth.plus(pair{high: tail}).times(square).plus(pairThird).times(square).times(s).plus(s)
	return pair{2 * series.high, 2 * series.low}.plus(pairLn2.times(pair{high: float64(exponent)}))
}

func expPair(x pair) float64 {
	if !(math.Abs(x.high) < 750) {
		return math.Exp(x.high)
	}
	twos := math.Round(x.high / math.Ln2)
	r, tail := x.plus(pairLn2.times(pair{high: -twos})), 0.0
	for k := 16.0; k > 3; k-- {
		tail = (tail + 1) * r.high / k
	}
	one, half := pair{high: 1}, pair{r.high / 2, r.low / 2}
	series := sumOf(1, tail).times(r).times(pairThird).plus(one).times(half).plus(one).times(r).plus(one)
	return math.Ldexp(series.high, int(twos))
}

func exp(x float64) float64 { return expPair(pair{high: x}) }

func ln(x float64) float64 {
	if x > 0 && x < 0x1p-1022 { // Go's assembly mishandles subnormal numbers
		return logPair(x).high
	}
	return math.Log(x)
}

func log10(x float64) float64 {
	if !expr.IsFinite(x) {
		return x
	}
	return logPair(x).times(pairLog10E).high
}

func pow(x, y float64) float64 {
	switch size := math.Abs(x); {
	case y == 2:
		return x * x
	case expr.IsNaN(y) || size == 1 && math.IsInf(y, 0): // C and Go give 1 for a base of 1
		return math.NaN()
	case x == 0 || !expr.IsFinite(x) || !(math.Abs(y) < 1e19) || y == 0.5 || x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	case x < 0 && math.Mod(y, 2) != 0:
		return -pow(size, y)
	default:
		return expPair(logPair(size).times(pair{high: y}))
	}
}

// quarterTurns splits x into a number of right angles and a rest of at most half of one. It is not ok for a large x.
// Go reduces with too few digits of pi to get sin(pi()) or cos(pi() / 2) right.
func quarterTurns(x float64) (turns int, rest pair, ok bool) {
	const (
		first  = 0x1.921fb54442d18p0
		second = 0x1.1a62633145c07p-54
		third  = math.Pi/2 - first - second
	)
	n := math.Round(x * (2 / math.Pi))
	rest = sumOf(math.FMA(-n, first, x), -n*third).plus(pair{high: -n}.times(pair{high: second}))
	return int(n) & 3, rest, n != 0 && math.Abs(n) < 1<<40
}

// sinOf returns the sine of so many right angles and a small rest.
func sinOf(turns int, rest pair) float64 {
	sine, cosine := math.Sincos(rest.high)
	value := sine + rest.low*cosine
	if turns&1 == 1 {
		value = cosine - rest.low*sine
	}
	return value * float64(1-turns&2)
}

func sin(x float64) float64 {
	if turns, rest, ok := quarterTurns(x); ok {
		return sinOf(turns, rest)
	}
	return math.Sin(x)
}

func cos(x float64) float64 {
	if turns, rest, ok := quarterTurns(x); ok {
		return sinOf(turns+1, rest)
	}
	return math.Cos(x)
}

func tan(x float64) float64 {
	if turns, rest, ok := quarterTurns(x); ok {
		return sinOf(turns, rest) / sinOf(turns+1, rest)
	}
	return math.Tan(x)
}
