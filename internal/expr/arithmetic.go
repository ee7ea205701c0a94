package expr

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("operators", []function{
		{"+", "[a, ]b", "The sum of numbers or intervals, or a date or time moved on.", signOr(bindPositive, opAdd)},
		{"-", "[a, ]b", "The difference or the negation, or a date or time moved back.", signOr(bindNegative, opSubtract)},
		{"*", "a, b", "The product of numbers, or of an interval and a number.", opMultiply.bind},
		{"/", "a, b", "The quotient: a DOUBLE, unless the operands are decimals or a is an interval.", opDivide.bind},
		{"% mod", "a, b", "The remainder, with the sign of a.", opRemainder.bind},
		{"div", "a, b", "The quotient cut to a BIGINT.", opQuotient.bind},
	})
	register("math", []function{
		{"pmod", "a, b", "The remainder, which is not negative if b is positive.", opModulo.bind},
		{"abs", "x", "The absolute value of a number or an interval.", bindAbs},
		{"negative", "x", "-x.", func(c *call) *Expr { return c.call("-", c.args...) }},
		{"positive", "x", "x, as a number or an interval.", bindPositive},
	})
	register("conditional", []function{
		{"try_add", "a, b", "a + b, or NULL on overflow.", opAdd.bindTry},
		{"try_subtract", "a, b", "a - b, or NULL on overflow.", opSubtract.bindTry},
		{"try_multiply", "a, b", "a * b, or NULL on overflow.", opMultiply.bindTry},
		{"try_divide", "a, b", "a / b, or NULL if b is zero or on overflow.", opDivide.bindTry},
		{"try_mod", "a, b", "a % b, or NULL if b is zero.", opRemainder.bindTry},
	})
}

// arithmetic is a binary operation on numbers.
type arithmetic uint8

const (
	opAdd arithmetic = iota
	opSubtract
	opMultiply
	opDivide
	opQuotient
	opRemainder
	opModulo
)

func signOr(sign binder, op arithmetic) binder {
	return func(c *call) *Expr {
		if len(c.args) == 1 {
			return sign(c)
		}
		return op.bind(c)
	}
}

func (op arithmetic) bind(c *call) *Expr {
	if e := op.bindTemporal(c); e != nil {
		return e
	}
	if op == opDivide && c.args[0].Type.Kind == types.KindNull && c.args[1].Type.IsNumeric() {
		c.wantAt(0, types.Double)
	}
	c.narrowLiterals()
	if a, b := c.args[0].Type, c.args[1].Type; isExact(a) && isExact(b) && max(a.Kind, b.Kind) == types.KindDecimal {
		return op.bindDecimal(c)
	}
	t := c.unify()
	switch {
	case t.Kind == types.KindDecimal:
		return op.bindDecimal(c)
	case !t.IsNumeric() && t.Kind != types.KindNull, op == opQuotient && t.IsFloating():
		return c.mismatch("BINARY_OP_WRONG_TYPE", "cannot take operands of type %s", t.SQL())
	case op == opQuotient:
		t = types.BigInt
	case op == opDivide || t.Kind == types.KindNull:
		t = types.Double
	}
	c.want(t)
	if t.IsFloating() {
		e := c.strict(t, byWidth(t, nil, nil, floatLoop[float32], floatLoop[float64])(op))
		e.cheap = op <= opMultiply
		return e
	}
	if divisor, _ := integerValue(c.args[1]); (op == opRemainder || op == opModulo) && divisor > 0 {
		return cheap(c.strict(t, byWidth(t, remainderBy[int8], remainderBy[int16], remainderBy[int32],
			remainderBy[int64])(divisor, op == opModulo)))
	}
	tooLarge := byWidth(t, errSmallOverflow, errSmallOverflow, errOverflow, errOverflow)
	return c.strict(t, integerLoop(t, op, tooLarge))
}

// bindTry also gives NULL for text that is not a number.
func (op arithmetic) bindTry(c *call) *Expr {
	for i, arg := range c.args {
		if other := c.args[1-i].Type; arg.Type.Kind == types.KindString && other.IsNumeric() {
			c.args[i] = c.check(c.env.TryCast(arg, widerThanText(other)))
		}
	}
	return trying(op.bind)(c)
}

func isExact(t *types.Type) bool { return t.IsIntegral() || t.Kind == types.KindDecimal }

func integerLoop(t *types.Type, op arithmetic, tooLarge error) loop {
	return byWidth(t, integerLoopOf[int8], integerLoopOf[int16], integerLoopOf[int32], integerLoopOf[int64])(op, tooLarge)
}

func integerLoopOf[T integer](op arithmetic, tooLarge error) loop {
	checked := func(exact func(a, b T) (T, bool)) loop {
		return try2(func(a, b T) (T, error) {
			result, ok := exact(a, b)
			return result, unless(ok, tooLarge)
		})
	}
	switch op {
	case opAdd:
		return hopefully(addAll[T], checked(addExact[T]))
	case opSubtract:
		return hopefully(subtractAll[T], checked(subtractExact[T]))
	case opMultiply:
		return hopefully(multiplyAll[T], checked(multiplyExact[T]))
	case opQuotient:
		return try2(func(a, b T) (T, error) {
			if b == 0 {
				return 0, errDivideByZero
			}
			return a / b, unless(b != -1 || a == 0 || a != -a, tooLarge)
		})
	default:
		return try2(func(a, b T) (T, error) {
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
func positiveRemainder[T integer](r, b T) T {
	if unsafe.Sizeof(r) < 4 {
		return T((int32(r) + int32(b)) % int32(b))
	}
	return (r + b) % b
}

// hopefully runs a fast function over every slot, and the careful loop only if that suspects a problem.
func hopefully[A, B, R vec.Fixed](fast func(out []R, a []A, b []B) (sure bool), careful loop) loop {
	return func(f *frame) error {
		if fast(vec.Extend[R](f.out, f.n), vec.Values[A](f.args[0]), vec.Values[B](f.args[1])) {
			return nil
		}
		f.out.Len, f.out.Data = 0, f.out.Data[:0]
		return careful(f)
	}
}

func addExact[T integer](a, b T) (T, bool) {
	sum := a + b
	return sum, (a^sum)&(b^sum) >= 0
}

func subtractExact[T integer](a, b T) (T, bool) {
	difference := a - b
	return difference, (a^b)&(a^difference) >= 0
}

func multiplyExact[T integer](a, b T) (T, bool) {
	x, y := int64(a), int64(b)
	high, low := bits.Mul64(uint64(x), uint64(y))
	return T(low), int64(high)-(x>>63)&y-(y>>63)&x == int64(low)>>63 && int64(T(low)) == int64(low)
}

func addAll[T integer](out, a, b []T) bool {
	var signs T
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		sum := a[i] + b[i]
		signs |= (a[i] ^ sum) & (b[i] ^ sum)
		out[i] = sum
	}
	return signs >= 0
}

func subtractAll[T integer](out, a, b []T) bool {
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
func multiplyAll[T integer](out, a, b []T) bool {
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
func remainderBy[T integer](divisor int64, positive bool) loop {
	inverse := math.MaxUint64/uint64(divisor) + 1
	return func(f *frame) error {
		out := vec.Extend[T](f.out, f.n)
		for i, a := range vec.Values[T](f.args[0]) {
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

func floatLoop[T floating](op arithmetic) loop {
	switch op {
	case opAdd:
		return slices2(func(out, a, b []T) {
			for i := range out {
				out[i] = a[i] + b[i]
			}
		})
	case opSubtract:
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
		return hopefully(divideAll[T], try2(func(a, b T) (T, error) { return a / b, unless(b != 0, errDivideByZero) }))
	default:
		return try2(func(a, b T) (T, error) {
			r := T(math.Mod(float64(a), float64(b)))
			if op == opModulo && r < 0 {
				r = T(math.Mod(float64(r+b), float64(b)))
			}
			return r, unless(b != 0, errRemainderByZero)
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
func (c *call) wantSigned() *types.Type {
	if t := c.args[0].Type; t.IsInterval() {
		return t
	}
	return c.wantNumber(0)
}

func bindPositive(c *call) *Expr {
	t := c.wantSigned()
	return c.cast(c.args[0], t)
}

func bindNegative(c *call) *Expr { return bindSignChange(c, true) }
func bindAbs(c *call) *Expr      { return bindSignChange(c, false) }

// bindSignChange negates negative values, and the others too if always is set.
func bindSignChange(c *call, always bool) *Expr {
	switch t := c.wantSigned(); {
	case t.Kind == types.KindDecimal && always:
		return cheap(c.strict(t, map1(decimal.Num.Negate)))
	case t.Kind == types.KindDecimal:
		return cheap(c.strict(t, map1(decimal.Num.Abs)))
	case t.IsFloating():
		return cheap(c.strict(t, byWidth(t, nil, nil, changeFloatSign[float32], changeFloatSign[float64])(always)))
	default:
		return c.strict(t, byWidth(t, changeSign[int8], changeSign[int16], changeSign[int32], changeSign[int64])(always))
	}
}

func changeFloatSign[T floating](always bool) loop {
	if always {
		return map1(func(x T) T { return -x })
	}
	return map1(func(x T) T { return T(math.Abs(float64(x))) })
}

func changeSign[T integer](always bool) loop {
	return try1(func(x T) (T, error) {
		if x >= 0 && !always {
			return x, nil
		}
		return -x, unless(x == 0 || x != -x, errOverflow)
	})
}
