package expr

import (
	"math"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/types"
)

func init() {
	register("math", []function{
		{"pi", "", "The number pi.", doubleConstant(math.Pi)},
		{"e", "", "Euler's number.", doubleConstant(math.E)},
		{"sign signum", "x", "-1.0, 0.0 or 1.0, by the sign of a number or an interval.", bindSign},
		{"sqrt", "x", "The square root.", ofDouble(math.Sqrt)},
		{"cbrt", "x", "The cube root.", ofDouble(math.Cbrt)},
		{"exp", "x", "e to the power of x.", ofDouble(exp)},
		{"expm1", "x", "exp(x) - 1, exact for a small x.", ofDouble(math.Expm1)},
		{"ln", "x", "The natural logarithm, or NULL unless x is positive.", logarithm(0, ln)},
		{"log", "[base, ]x", "The logarithm, natural by default, or NULL unless both are positive.", bindLog},
		{"log10", "x", "The logarithm to base 10, or NULL unless x is positive.", logarithm(0, log10)},
		{"log2", "x", "The logarithm to base 2, or NULL unless x is positive.",
			logarithm(0, func(x float64) float64 { return ln(x) / math.Ln2 })},
		{"log1p", "x", "ln(1 + x), exact for a small x.", logarithm(-1, math.Log1p)},
		{"pow power", "x, y", "x to the power of y.", ofDoubles(pow)},
		{"hypot", "x, y", "sqrt(x * x + y * y), without overflow on the way.", ofDoubles(math.Hypot)},
		{"rint", "x", "The nearest whole DOUBLE, with ties to even.", ofDouble(math.RoundToEven)},
		{"sin", "x", "The sine of an angle in radians.", ofDouble(sin)},
		{"cos", "x", "The cosine.", ofDouble(cos)},
		{"tan", "x", "The tangent.", ofDouble(tan)},
		{"cot", "x", "The cotangent.", ofDouble(func(x float64) float64 { return 1 / tan(x) })},
		{"sec", "x", "The secant.", ofDouble(func(x float64) float64 { return 1 / cos(x) })},
		{"csc", "x", "The cosecant.", ofDouble(func(x float64) float64 { return 1 / sin(x) })},
		{"asin", "x", "The inverse sine, in radians.", ofDouble(math.Asin)},
		{"acos", "x", "The inverse cosine.", ofDouble(math.Acos)},
		{"atan", "x", "The inverse tangent.", ofDouble(math.Atan)},
		{"atan2", "y, x", "The angle of the point (x, y), from -pi to pi.",
			ofDoubles(func(y, x float64) float64 { return math.Atan2(y+0, x+0) })}, // adding makes -0.0 positive
		{"sinh", "x", "The hyperbolic sine.", ofDouble(math.Sinh)},
		{"cosh", "x", "The hyperbolic cosine.", ofDouble(math.Cosh)},
		{"tanh", "x", "The hyperbolic tangent.", ofDouble(math.Tanh)},
		{"asinh", "x", "The inverse hyperbolic sine.", ofDouble(math.Asinh)},
		{"acosh", "x", "The inverse hyperbolic cosine.", ofDouble(math.Acosh)},
		{"atanh", "x", "The inverse hyperbolic tangent.", ofDouble(math.Atanh)},
		{"radians", "degrees", "The angle in radians.", ofDouble(func(x float64) float64 { return x * (math.Pi / 180) })},
		{"degrees", "radians", "The angle in degrees.", ofDouble(func(x float64) float64 { return x * (180 / math.Pi) })},
		{"factorial", "n", "n!, or NULL unless n is from 0 to 20.", typed(types.BigInt, try1(factorial), types.Int)},
		{"bin", "n", "The binary digits of a BIGINT.", typed(types.String, text1(appendBinary), types.BigInt)},
		{"conv", "digits, from, to", "An unsigned 64-bit number in another base, from 2 to 36; signed if to is negative.",
			typed(types.String, convertBases, types.String, types.Int)},
		{"width_bucket", "x, low, high, n", "Which of n equal buckets holds x; 0 or n + 1 outside them.", bindWidthBucket},
	})
}

func doubleConstant(value float64) binder {
	return func(*call) *Expr { return Literal(types.Double, value) }
}

func ofDouble(fn func(float64) float64) binder { return typed(types.Double, map1(fn), types.Double) }

func ofDoubles(fn func(x, y float64) float64) binder {
	return typed(types.Double, map2(fn), types.Double)
}

// logarithm binds a function that is NULL at and below its pole.
func logarithm(pole float64, fn func(float64) float64) binder {
	return typed(types.Double, try1(func(x float64) (float64, error) {
		if x <= pole {
			return 0, errNull
		}
		return fn(x), nil
	}), types.Double)
}

func bindLog(c *call) *Expr {
	if len(c.args) == 1 {
		return c.call("ln", c.args...)
	}
	return c.want(types.Double).strict(types.Double, try2(func(base, x float64) (float64, error) {
		if base <= 0 || x <= 0 {
			return 0, errNull
		}
		return ln(x) / ln(base), nil
	}))
}

func bindSign(c *call) *Expr {
	if t := c.args[0].Type; t.IsInterval() {
		c.args[0] = c.cast(c.args[0], types.Decimal(types.MaxPrecision, microsScale))
	}
	return c.want(types.Double).strict(types.Double, map1(func(x float64) float64 {
		if x == 0 || isNaN(x) {
			return x
		}
		return math.Copysign(1, x)
	}))
}

func factorial(n int32) (int64, error) {
	if n < 0 || n > 20 {
		return 0, errNull
	}
	product := int64(1)
	for factor := range int64(n) {
		product *= factor + 1
	}
	return product, nil
}

func appendBinary(dst []byte, n int64) ([]byte, error) {
	return strconv.AppendUint(dst, uint64(n), 2), nil
}

func convertBases(f *frame) error {
	digits, from, to := f.args[0], read[int32](f.args[1]), read[int32](f.args[2])
	return fillText(f, func(dst []byte, i int) ([]byte, error) {
		return appendInBase(dst, strings.Trim(digits.Text(i), " "), int(from.at(i)), int(to.at(i)))
	})
}

func appendInBase(dst []byte, digits string, from, to int) ([]byte, error) {
	base := max(to, -to)
	if from < 2 || from > 36 || base < 2 || base > 36 || digits == "" {
		return nil, errNull
	}
	digits, negative := strings.CutPrefix(digits, "-")
	n, ok := leadingNumber(digits, uint64(from))
	if !ok {
		return nil, errOverflow
	}
	switch topBit := int64(n) < 0; {
	case to > 0 && negative && topBit:
		n = math.MaxUint64
	case to > 0 && negative:
		n = -n
	case to < 0 && topBit:
		n, dst = -n, append(dst, '-')
	case to < 0 && negative:
		dst = append(dst, '-')
	}
	start := len(dst)
	dst = strconv.AppendUint(dst, n, base)
	upper := dst[:start]
	flipLetters(&upper, dst[start:], 'a')
	return dst, nil
}

// leadingNumber reads digits up to the first character that is none in the base.
func leadingNumber(digits string, base uint64) (n uint64, ok bool) {
	for _, c := range []byte(digits) {
		digit := uint64(c - '0')
		if digit > 9 {
			digit = uint64((c|0x20)-'a') + 10
		}
		if digit >= base {
			break
		}
		if n > (math.MaxUint64-digit)/base {
			return 0, false
		}
		n = n*base + digit
	}
	return n, true
}

func bindWidthBucket(c *call) *Expr {
	if t := c.args[0].Type; t.IsInterval() {
		widest := byWidth(t, nil, nil, types.YearMonth, types.DayTime)
		for i := range 3 {
			c.wantAt(i, widest)
			c.args[i] = c.cast(c.args[i], types.Decimal(types.MaxPrecision, microsScale))
		}
	}
	return c.want(types.Double, types.Double, types.Double, types.BigInt).strict(types.BigInt, func(f *frame) error {
		x, low, high := read[float64](f.args[0]), read[float64](f.args[1]), read[float64](f.args[2])
		n := read[int64](f.args[3])
		return fill(f, func(i int) (int64, error) { return widthBucket(x.at(i), low.at(i), high.at(i), n.at(i)) })
	})
}

func widthBucket(x, low, high float64, n int64) (int64, error) {
	if n <= 0 || n == math.MaxInt64 || isNaN(x) || low == high || !isFinite(low) || !isFinite(high) {
		return 0, errNull
	}
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case x < low:
		return 0, nil
	case x >= high:
		return n + 1, nil
	default:
		return saturate(float64(n)*(x-low)/(high-low)) + 1, nil
	}
}
