// Package math has the functions of numbers.
package math

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("math",
		expr.Func("pi", "", "The number pi.", doubleConstant(math.Pi)),
		expr.Func("e", "", "Euler's number.", doubleConstant(math.E)),
		expr.Func("sign signum", "x", "-1.0, 0.0 or 1.0, by the sign of a number or an interval.", bindSign, expr.MayBeNull),
		expr.Func("sqrt", "x", "The square root.", ofDouble(math.Sqrt), expr.MayBeNull),
		expr.Func("cbrt", "x", "The cube root.", ofDouble(math.Cbrt), expr.MayBeNull),
		expr.Func("exp", "x", "e to the power of x.", ofDouble(exp), expr.MayBeNull),
		expr.Func("expm1", "x", "exp(x) - 1, exact for a small x.", ofDouble(math.Expm1), expr.MayBeNull),
		expr.Func("ln", "x", "The natural logarithm, or NULL unless x is positive.", logarithm(0, ln), expr.MayBeNull),
		expr.Func("log", "[base, ]x", "The logarithm, natural by default, or NULL unless both are positive.", bindLog, expr.MayBeNull),
		expr.Func("log10", "x", "The logarithm to base 10, or NULL unless x is positive.", logarithm(0, log10), expr.MayBeNull),
		expr.Func("log2", "x", "The logarithm to base 2, or NULL unless x is positive.",
			logarithm(0, func(x float64) float64 { return ln(x) / math.Ln2 }), expr.MayBeNull),
		expr.Func("log1p", "x", "ln(1 + x), exact for a small x.", logarithm(-1, math.Log1p), expr.MayBeNull),
		expr.Func("pow power", "x, y", "x to the power of y.", ofDoubles(pow)),
		expr.Func("hypot", "x, y", "sqrt(x * x + y * y), without overflow on the way.", ofDoubles(math.Hypot)),
		expr.Func("rint", "x", "The nearest whole DOUBLE, with ties to even.", ofDouble(math.RoundToEven), expr.MayBeNull),
		expr.Func("sin", "x", "The sine of an angle in radians.", ofDouble(sin), expr.MayBeNull),
		expr.Func("cos", "x", "The cosine.", ofDouble(cos), expr.MayBeNull),
		expr.Func("tan", "x", "The tangent.", ofDouble(tan), expr.MayBeNull),
		expr.Func("cot", "x", "The cotangent.", ofDouble(func(x float64) float64 { return 1 / tan(x) }), expr.MayBeNull),
		expr.Func("sec", "x", "The secant.", ofDouble(func(x float64) float64 { return 1 / cos(x) }), expr.MayBeNull),
		expr.Func("csc", "x", "The cosecant.", ofDouble(func(x float64) float64 { return 1 / sin(x) }), expr.MayBeNull),
		expr.Func("asin", "x", "The inverse sine, in radians.", ofDouble(math.Asin), expr.MayBeNull),
		expr.Func("acos", "x", "The inverse cosine.", ofDouble(math.Acos), expr.MayBeNull),
		expr.Func("atan", "x", "The inverse tangent.", ofDouble(math.Atan), expr.MayBeNull),
		expr.Func("atan2", "y, x", "The angle of the point (x, y), from -pi to pi.",
			ofDoubles(func(y, x float64) float64 { return math.Atan2(y+0, x+0) })), // adding makes -0.0 positive
		expr.Func("sinh", "x", "The hyperbolic sine.", ofDouble(math.Sinh), expr.MayBeNull),
		expr.Func("cosh", "x", "The hyperbolic cosine.", ofDouble(math.Cosh), expr.MayBeNull),
		expr.Func("tanh", "x", "The hyperbolic tangent.", ofDouble(math.Tanh), expr.MayBeNull),
		expr.Func("asinh", "x", "The inverse hyperbolic sine.", ofDouble(math.Asinh), expr.MayBeNull),
		expr.Func("acosh", "x", "The inverse hyperbolic cosine.", ofDouble(math.Acosh), expr.MayBeNull),
		expr.Func("atanh", "x", "The inverse hyperbolic tangent.", ofDouble(math.Atanh), expr.MayBeNull),
		expr.Func("radians", "degrees", "The angle in radians.", ofDouble(func(x float64) float64 { return x * (math.Pi / 180) }), expr.MayBeNull),
		expr.Func("degrees", "radians", "The angle in degrees.", ofDouble(func(x float64) float64 { return x * (180 / math.Pi) }), expr.MayBeNull),
		expr.Func("factorial", "n", "n!, or NULL unless n is from 0 to 20.", expr.Typed(types.BigInt, expr.Try1(factorial), types.Int), expr.MayBeNull),
		expr.Func("bin", "n", "The binary digits of a BIGINT.", expr.Typed(types.String, expr.Text1(appendBinary), types.BigInt)),
		expr.Func("conv", "digits, from, to", "An unsigned 64-bit number in another base, from 2 to 36; signed if to is negative.",
			expr.Typed(types.String, convertBases, types.String, types.Int), expr.MayBeNull),
		expr.Func("width_bucket", "x, low, high, n", "Which of n equal buckets holds x; 0 or n + 1 outside them.", bindWidthBucket, expr.MayBeNull),
	)
}

func doubleConstant(value float64) expr.Binder {
	return func(*expr.Call) *expr.Expr { return expr.Literal(types.Double, value) }
}

func ofDouble(fn func(float64) float64) expr.Binder {
	return expr.Typed(types.Double, expr.Map1(fn), types.Double)
}

func ofDoubles(fn func(x, y float64) float64) expr.Binder {
	return expr.Typed(types.Double, expr.Map2(fn), types.Double)
}

// logarithm binds a function that is NULL at and below its pole.
func logarithm(pole float64, fn func(float64) float64) expr.Binder {
	return expr.Typed(types.Double, expr.Try1(func(x float64) (float64, error) {
		if x <= pole {
			return 0, expr.ErrNull
		}
		return fn(x), nil
	}), types.Double)
}

func bindLog(c *expr.Call) *expr.Expr {
	if len(c.Args) == 1 {
		return c.Call("ln", c.Args...)
	}
	return c.Want(types.Double).Strict(types.Double, expr.Try2(func(base, x float64) (float64, error) {
		if base <= 0 || x <= 0 {
			return 0, expr.ErrNull
		}
		return ln(x) / ln(base), nil
	}))
}

func bindSign(c *expr.Call) *expr.Expr {
	if t := c.Args[0].Type; t.IsInterval() {
		c.Args[0] = c.Cast(c.Args[0], types.Decimal(types.MaxPrecision, expr.MicrosScale))
	}
	return c.Want(types.Double).Strict(types.Double, expr.Map1(func(x float64) float64 {
		if x == 0 || expr.IsNaN(x) {
			return x
		}
		return math.Copysign(1, x)
	}))
}

func factorial(n int32) (int64, error) {
	if n < 0 || n > 20 {
		return 0, expr.ErrNull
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

func convertBases(f *expr.Frame) error {
	digits, from, to := f.Args[0], expr.Read[int32](f.Args[1]), expr.Read[int32](f.Args[2])
	return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
		return appendInBase(dst, strings.Trim(digits.Text(i), " "), int(from.At(i)), int(to.At(i)))
	})
}

func appendInBase(dst []byte, digits string, from, to int) ([]byte, error) {
	base := max(to, -to)
	if from < 2 || from > 36 || base < 2 || base > 36 || digits == "" {
		return nil, expr.ErrNull
	}
	digits, negative := strings.CutPrefix(digits, "-")
	n, ok := leadingNumber(digits, uint64(from))
	if !ok {
		return nil, expr.ErrOverflow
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
	for i, digit := range dst[start:] {
		dst[start+i] = byte(unicode.ToUpper(rune(digit)))
	}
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

func bindWidthBucket(c *expr.Call) *expr.Expr {
	if t := c.Args[0].Type; t.IsInterval() {
		widest := expr.ByWidth(t, nil, nil, types.YearMonth, types.DayTime)
		for i := range 3 {
			c.WantAt(i, widest)
			c.Args[i] = c.Cast(c.Args[i], types.Decimal(types.MaxPrecision, expr.MicrosScale))
		}
	}
	return c.Want(types.Double, types.Double, types.Double, types.BigInt).Strict(types.BigInt, func(f *expr.Frame) error {
		x, low, high := expr.Read[float64](f.Args[0]), expr.Read[float64](f.Args[1]), expr.Read[float64](f.Args[2])
		n := expr.Read[int64](f.Args[3])
		return expr.Fill(f, func(i int) (int64, error) { return widthBucket(x.At(i), low.At(i), high.At(i), n.At(i)) })
	})
}

func widthBucket(x, low, high float64, n int64) (int64, error) {
	if n <= 0 || n == math.MaxInt64 || expr.IsNaN(x) || low == high || !expr.IsFinite(low) || !expr.IsFinite(high) {
		return 0, expr.ErrNull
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
		return expr.Saturate(float64(n)*(x-low)/(high-low)) + 1, nil
	}
}
