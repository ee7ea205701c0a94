package expr

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

func init() {
	Register("operators",
		Func("+", "[a, ]b", "The sum of numbers or intervals, or a date or time moved on.", signOr(bindPositive, Addition), Commutative),
		Func("-", "[a, ]b", "The difference or the negation, or a date or time moved back.", signOr(bindNegative, Subtraction)),
		Func("*", "a, b", "The product of numbers, or of an interval and a number.", opMultiply.bind, Commutative),
		Func("/", "a, b", "The quotient: a DOUBLE, unless the operands are decimals or a is an interval.", opDivide.bind, MayBeNull),
		Func("% mod", "a, b", "The remainder, with the sign of a.", opRemainder.bind, MayBeNull),
		Func("div", "a, b", "The quotient cut to a BIGINT.", opQuotient.bind, MayBeNull),
	)
	Register("math",
		Func("pmod", "a, b", "The remainder, which is not negative if b is positive.", opModulo.bind, MayBeNull),
		Func("abs", "x", "The absolute value of a number or an interval.", bindAbs),
		Func("negative", "x", "-x.", func(c *Call) *Expr { return c.Call("-", c.Args...) }),
		Func("positive", "x", "x, as a number or an interval.", bindPositive),
	)
	Register("conditional",
		Func("try_add", "a, b", "a + b, or NULL on overflow.", Addition.bindTry, MayBeNull),
		Func("try_subtract", "a, b", "a - b, or NULL on overflow.", Subtraction.bindTry, MayBeNull),
		Func("try_multiply", "a, b", "a * b, or NULL on overflow.", opMultiply.bindTry, MayBeNull),
		Func("try_divide", "a, b", "a / b, or NULL if b is zero or on overflow.", opDivide.bindTry, MayBeNull),
		Func("try_mod", "a, b", "a % b, or NULL if b is zero.", opRemainder.bindTry, MayBeNull),
	)
}

// arithmetic is a binary operation on numbers.
type arithmetic uint8

// The operations.
const (
	Addition arithmetic = iota
	Subtraction
	opMultiply
	opDivide
	opQuotient
	opRemainder
	opModulo
)

func signOr(sign Binder, op arithmetic) Binder {
	return func(c *Call) *Expr {
		if len(c.Args) == 1 {
			return sign(c)
		}
		return op.bind(c)
	}
}

func (op arithmetic) bind(c *Call) *Expr {
	if e := op.bindTemporal(c); e != nil {
		return e
	}
	if op == opDivide && c.Args[0].Type.Kind == types.KindNull && c.Args[1].Type.IsNumeric() {
		c.WantAt(0, types.Double)
	}
	c.narrowLiterals()
	if a, b := c.Args[0].Type, c.Args[1].Type; IsExact(a) && IsExact(b) && max(a.Kind, b.Kind) == types.KindDecimal {
		return op.bindDecimal(c)
	}
	t := c.Unify()
	switch {
	case t.Kind == types.KindDecimal:
		return op.bindDecimal(c)
	case !t.IsNumeric() && t.Kind != types.KindNull, op == opQuotient && t.IsFloating():
		return c.Mismatch("BINARY_OP_WRONG_TYPE", "cannot take operands of type %s", t.SQL())
	case op == opQuotient:
		t = types.BigInt
	case op == opDivide || t.Kind == types.KindNull:
		t = types.Double
	}
	c.Want(t)
	if t.IsFloating() {
		e := c.Strict(t, ByWidth(t, nil, nil, floatLoop[float32], floatLoop[float64])(op))
		e.cheap = op <= opMultiply
		return e
	}
	if divisor, _ := integerValue(c.Args[1]); (op == opRemainder || op == opModulo) && divisor > 0 {
		return Cheap(c.Strict(t, ByWidth(t, remainderBy[int8], remainderBy[int16], remainderBy[int32],
			remainderBy[int64])(divisor, op == opModulo)))
	}
	tooLarge := ByWidth(t, errSmallOverflow, errSmallOverflow, ErrOverflow, ErrOverflow)
	return c.Strict(t, integerLoop(t, op, tooLarge))
}

// bindTry also gives NULL for text that is not a number.
func (op arithmetic) bindTry(c *Call) *Expr {
	for i, arg := range c.Args {
		if other := c.Args[1-i].Type; arg.Type.Kind == types.KindString && other.IsNumeric() {
			c.Args[i] = c.Check(c.Env.TryCast(arg, widerThanText(other)))
		}
	}
	return Trying(op.bind)(c)
}

// IsExact reports whether t is integral or decimal.
func IsExact(t *types.Type) bool { return t.IsIntegral() || t.Kind == types.KindDecimal }

func integerLoop(t *types.Type, op arithmetic, tooLarge error) Loop {
	return ByWidth(t, integerLoopOf[int8], integerLoopOf[int16], integerLoopOf[int32], integerLoopOf[int64])(op, tooLarge)
}

func integerLoopOf[T Integer](op arithmetic, tooLarge error) Loop {
	checked := func(exact func(a, b T) (T, bool)) Loop {
		return Try2(func(a, b T) (T, error) {
			result, ok := exact(a, b)
			return result, Unless(ok, tooLarge)
		})
	}
	switch op {
	case Addition:
		return hopefully(addAll[T], checked(AddExact[T]))
	case Subtraction:
		return hopefully(subtractAll[T], checked(SubtractExact[T]))
	case opMultiply:
		return hopefully(multiplyAll[T], checked(MultiplyExact[T]))
	case opQuotient:
		return Try2(func(a, b T) (T, error) {
			if b == 0 {
				return 0, errDivideByZero
			}
			return a / b, Unless(b != -1 || a == 0 || a != -a, tooLarge)
		})
	default:
		return Try2(func(a, b T) (T, error) {
			if b == 0 {
				return 0, errRemainderByZero
			}
			r := a % b
			if op == opModulo && r < 0 {
				r = positiveRemainder(r, b)
			}
			return r, nil
		})
	}
}

// positiveRemainder is (r + b) % b with Java's wrapping, which starts at 32 bits.
func positiveRemainder[T Integer](r, b T) T {
	if unsafe.Sizeof(r) < 4 {
		return T((int32(r) + int32(b)) % int32(b))
	}
	return (r + b) % b
}

// hopefully runs a fast function over every slot, and the careful loop only if that suspects a problem.
func hopefully[A, B, R vec.Fixed](fast func(out []R, a []A, b []B) (sure bool), careful Loop) Loop {
	return func(f *Frame) error {
		if fast(vec.Extend[R](f.Out, f.Len), vec.Values[A](f.Args[0]), vec.Values[B](f.Args[1])) {
			return nil
		}
		f.Out.Len, f.Out.Data = 0, f.Out.Data[:0]
		return careful(f)
	}
}

// AddExact returns a + b, and whether it fits.
func AddExact[T Integer](a, b T) (T, bool) {
	sum := a + b
	return sum, (a^sum)&(b^sum) >= 0
}

// SubtractExact returns a - b, and whether it fits.
func SubtractExact[T Integer](a, b T) (T, bool) {
	difference := a - b
	return difference, (a^b)&(a^difference) >= 0
}

// MultiplyExact returns a * b, and whether it fits.
func MultiplyExact[T Integer](a, b T) (T, bool) {
	x, y := int64(a), int64(b)
	high, low := bits.Mul64(uint64(x), uint64(y))
	return T(low), int64(high)-(x>>63)&y-(y>>63)&x == int64(low)>>63 && int64(T(low)) == int64(low)
}

func addAll[T Integer](out, a, b []T) bool {
	var signs T
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		sum := a[i] + b[i]
		signs |= (a[i] ^ sum) & (b[i] ^ sum)
		out[i] = sum
	}
	return signs >= 0
}

func subtractAll[T Integer](out, a, b []T) bool {
	var signs T
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		difference := a[i] - b[i]
		signs |= (a[i] ^ b[i]) & (a[i] ^ difference)
		out[i] = difference
	}
	return signs >= 0
}

// multiplyAll is sure if the longest factors of the two sides are short enough together.
func multiplyAll[T Integer](out, a, b []T) bool {
	var aBits, bBits int64
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		x, y := int64(a[i]), int64(b[i])
		aBits, bBits = aBits|(x^x>>63), bBits|(y^y>>63)
		out[i] = T(x * y)
	}
	return bits.Len64(uint64(aBits))+bits.Len64(uint64(bBits)) < 8*int(unsafe.Sizeof(T(0)))-1
}

// remainderBy divides by a positive constant. Where 32 bits hold both, two multiplications replace the division.
func remainderBy[T Integer](divisor int64, positive bool) Loop {
	inverse := math.MaxUint64/uint64(divisor) + 1
	return func(f *Frame) error {
		out := vec.Extend[T](f.Out, f.Len)
		for i, a := range vec.Values[T](f.Args[0]) {
			if uint64(int64(a)|divisor) <= math.MaxUint32 {
				r, _ := bits.Mul64(inverse*uint64(a), uint64(divisor))
				out[i] = T(r)
			} else if out[i] = a % T(divisor); positive && out[i] < 0 {
				out[i] += T(divisor)
			}
		}
		return nil
	}
}

func floatLoop[T floating](op arithmetic) Loop {
	switch op {
	case Addition:
		return slices2(func(out, a, b []T) {
			for i := range out {
				out[i] = a[i] + b[i]
			}
		})
	case Subtraction:
		return slices2(func(out, a, b []T) {
			for i := range out {
				out[i] = a[i] - b[i]
			}
		})
	case opMultiply:
		return slices2(func(out, a, b []T) {
			for i := range out {
				out[i] = a[i] * b[i]
			}
		})
	case opDivide:
		return hopefully(divideAll[T], Try2(func(a, b T) (T, error) { return a / b, Unless(b != 0, errDivideByZero) }))
	default:
		return Try2(func(a, b T) (T, error) {
			r := T(math.Mod(float64(a), float64(b)))
			if op == opModulo && r < 0 {
				r = T(math.Mod(float64(r+b), float64(b)))
			}
			return r, Unless(b != 0, errRemainderByZero)
		})
	}
}

func divideAll[T floating](out, a, b []T) bool {
	for i := range out {
		if b[i] == 0 {
			return false
		}
		out[i] = a[i] / b[i]
	}
	return true
}

// wantSigned lets the only argument be a number or an interval.
func (c *Call) wantSigned() *types.Type {
	if t := c.Args[0].Type; t.IsInterval() || t.Kind == types.KindCalendar {
		return t
	}
	return c.WantNumber(0)
}

func bindPositive(c *Call) *Expr {
	t := c.wantSigned()
	return c.Cast(c.Args[0], t)
}

func bindNegative(c *Call) *Expr { return bindSignChange(c, true) }
func bindAbs(c *Call) *Expr      { return bindSignChange(c, false) }

// bindSignChange negates negative values, and the others too if always is set.
func bindSignChange(c *Call, always bool) *Expr {
	switch t := c.wantSigned(); {
	case t.Kind == types.KindCalendar && always:
		return c.Strict(t, Try1(func(slot decimal.Num) (decimal.Num, error) { return Subtraction.addCalendars(decimal.Num{}, slot) }))
	case t.Kind == types.KindCalendar:
		return c.WrongType(0, "a number, or an interval with units,")
	case t.Kind == types.KindDecimal && always:
		return Cheap(c.Strict(t, Map1(decimal.Num.Negate)))
	case t.Kind == types.KindDecimal:
		return Cheap(c.Strict(t, Map1(decimal.Num.Abs)))
	case t.IsFloating():
		return Cheap(c.Strict(t, ByWidth(t, nil, nil, changeFloatSign[float32], changeFloatSign[float64])(always)))
	default:
		return c.Strict(t, ByWidth(t, changeSign[int8], changeSign[int16], changeSign[int32], changeSign[int64])(always))
	}
}

func changeFloatSign[T floating](always bool) Loop {
	if always {
		return Map1(func(x T) T { return -x })
	}
	return Map1(func(x T) T { return T(math.Abs(float64(x))) })
}

func changeSign[T Integer](always bool) Loop {
	return Try1(func(x T) (T, error) {
		if x >= 0 && !always {
			return x, nil
		}
		return -x, Unless(x == 0 || x != -x, ErrOverflow)
	})
}
