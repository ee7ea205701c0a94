package function

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// TestKernelsMatchRowInterpreter evaluates random trees over a chunk, and one row at a time with big numbers.
// The slots under NULLs hold values that would fail, and the chunk is a slice that starts in the middle.
func TestKernelsMatchRowInterpreter(t *testing.T) {
	g, ctx, compared := newGenerator(t), new(expr.Context), 0
	for range 4000 {
		e := g.tree(g.anyType(), 1+g.IntN(3))
		var good []int32
		var want []any
		for i := range g.batch.Len {
			if value, err := interpret(e, func(id expr.ColumnID) any { return g.columnOf(id).Get(i) }); err == nil {
				good, want = append(good, int32(i)), append(want, value)
			}
		}
		ctx.Reset()
		rows := ctx.Over(g.ids, g.batch)
		got, err := e.Eval(rows)
		if len(good) < rows.Len {
			if fault.KindOf(err) != fault.KindData {
				t.Fatalf("%s: some row has to fail, but the error is %v", e, err)
			}
			if len(good) == 0 {
				continue
			}
			got, err = e.Eval(rows.Select(good))
		}
		if err != nil || got.Len != len(good) || !got.Type.Equal(e.Type) {
			t.Fatalf("%s: %v, %v", e, got, err)
		}
		for k := range good {
			if compared++; fmt.Sprint(got.Get(k)) != fmt.Sprint(want[k]) {
				t.Fatalf("%s: row %d is %v, want %v", e, good[k], got.Get(k), want[k])
			}
		}
	}
	if compared < 100000 {
		t.Errorf("only %d values were compared", compared)
	}
}

var sampleTypes = []*types.Type{
	types.Boolean, types.String, types.Double, types.TinyInt, types.SmallInt, types.Int, types.BigInt,
	types.Decimal(7, 2), types.Decimal(38, 10),
}

type generator struct {
	*rand.Rand
	t       *testing.T
	ids     []expr.ColumnID
	columns map[*types.Type][]*expr.Expr
	batch   *vec.Batch
}

func newGenerator(t *testing.T) *generator {
	const skipped, n = 3, 70
	g := &generator{Rand: rand.New(rand.NewPCG(7, 11)), t: t, columns: map[*types.Type][]*expr.Expr{}, batch: &vec.Batch{Len: n}}
	for _, kind := range sampleTypes {
		for variant := range 4 {
			v, id := vec.New(kind), expr.NewColumnID()
			for i := range skipped + n {
				isNull := variant%2 == 1 && g.IntN(4) == 0
				if v.AppendBoxed(g.value(kind, variant >= 2 || isNull)); isNull {
					v.Nulls.Set(i)
				}
			}
			g.ids, g.batch.Columns = append(g.ids, id), append(g.batch.Columns, v.Slice(skipped, skipped+n))
			g.columns[kind] = append(g.columns[kind], expr.Column(id, fmt.Sprint(kind, variant), kind))
		}
	}
	return g
}

func (g *generator) columnOf(id expr.ColumnID) *vec.Vector {
	return new(expr.Context).Over(g.ids, g.batch).Column(id)
}
func (g *generator) anyType() *types.Type { return oneOf(g, sampleTypes...) }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// value returns a small value, or if extreme is set often zero or an end of the type's range.
func (g *generator) value(t *types.Type, extreme bool) any {
	n := int64(1+g.IntN(9)) * oneOf[int64](g, 1, -1)
	switch {
	case t.Kind == types.KindBoolean:
		return n > 0
	case t.Kind == types.KindString:
		return oneOf(g, "", "a", "é", "%", "_") + oneOf(g, "", "a", "ab", "%") + oneOf(g, "", "b", "_")
	case t.Kind == types.KindDouble && extreme:
		return oneOf(g, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), -math.MaxFloat64, 0.1)
	case t.Kind == types.KindDouble:
		return float64(n) / 4
	case t.Kind == types.KindDecimal && extreme:
		limit := decimal128.GetMaxValue(int32(1 + g.IntN(t.Precision)))
		return oneOf(g, limit, limit.Negate(), decimal.Num{})
	case t.Kind == types.KindDecimal:
		return decimal.FromInt(n * 25)
	case extreme:
		top := int64(1)<<(8*t.Width()-1) - 1
		n = oneOf(g, 0, -1, top, -top-1, top>>(4*t.Width()-1), n)
	}
	value, _ := fromExact(big.NewRat(n, 1), t)
	return value
}

func (g *generator) must(e *expr.Expr, err error) *expr.Expr {
	if err != nil {
		g.t.Fatal(err)
	}
	return e
}

func (g *generator) call(name string, args ...*expr.Expr) *expr.Expr {
	return g.must(expr.Env{}.Call(name, args...))
}

func (g *generator) tree(t *types.Type, depth int) *expr.Expr {
	if depth == 0 && g.IntN(4) == 0 {
		return expr.Literal(t, oneOf(g, nil, g.value(t, true), g.value(t, false), g.value(t, false)))
	} else if depth == 0 {
		return oneOf(g, g.columns[t]...)
	}
	sub := func(t *types.Type) *expr.Expr { return g.tree(t, g.IntN(depth)) }
	switch choice, other := g.IntN(12), g.anyType(); {
	case choice == 0:
		return g.call("case", sub(types.Boolean), sub(t), sub(types.Boolean), sub(t))
	case choice == 1:
		return g.call("if", sub(types.Boolean), sub(t), sub(t))
	case choice == 2:
		return g.call(oneOf(g, "coalesce", "coalesce", "greatest", "least"), sub(t), sub(t), sub(t))
	case t == types.String:
		return g.call("concat", sub(t), g.call("upper", sub(t)))
	case t != types.Boolean:
		if !other.IsNumeric() || other.IsFloating() || t.IsFloating() {
			other = t
		}
		name := oneOf(g, "+", "-", "*", "%", "pmod", "try_add", "try_multiply", "/")
		if name == "/" && t.IsIntegral() {
			name, other = "div", t
		}
		return g.must(oneOf(g, expr.Env{}.Cast, expr.Env{}.TryCast)(g.call(name, sub(t), sub(other)), t))
	case choice < 6:
		return g.call(oneOf(g, "and", "or"), sub(t), g.call("not", sub(t)))
	case choice == 6:
		return g.call("like", sub(types.String), sub(types.String))
	case choice == 7:
		args := []*expr.Expr{sub(other), sub(other)}
		for range g.IntN(20) {
			args = append(args, expr.Literal(other, g.value(other, true)))
		}
		return g.call("in", args...)
	default:
		return g.call(oneOf(g, "=", "!=", "<", "<=", ">", ">=", "<=>"), sub(other), sub(other))
	}
}

var errRow = errors.New("the row fails")

func interpret(e *expr.Expr, row func(expr.ColumnID) any) (any, error) {
	switch {
	case e.Op == expr.OpColumn:
		return row(e.Column), nil
	case e.Op == expr.OpLiteral:
		return e.Value, nil
	case e.Name == "with":
		value, err := interpret(e.Args[0], row)
		if err != nil {
			return nil, err
		}
		return interpret(e.Args[1].Args[0], func(id expr.ColumnID) any {
			if id == e.Args[1].Params[0] {
				return value
			}
			return row(id)
		})
	case e.Name == "case" || e.Name == "if":
		for i := 0; i < len(e.Args); i += 2 {
			if value, err := interpret(e.Args[i], row); err != nil || i == len(e.Args)-1 {
				return value, err
			} else if value == true {
				return interpret(e.Args[i+1], row)
			}
		}
		return nil, nil
	}
	var args []any
	for i, arg := range e.Args {
		value, err := interpret(arg, row)
		switch {
		case err != nil:
			return nil, err
		case e.Name == "coalesce" && value != nil, e.Name == "and" && value == false, e.Name == "or" && value == true:
			return value, nil
		case value == nil && !strings.Contains(" coalesce and or <=> greatest least ", " "+e.Name+" ") && (e.Name != "in" || i == 0):
			return nil, nil
		}
		args = append(args, value)
	}
	value, err := apply(e, args)
	if err != nil && strings.HasPrefix(e.Name, "try_") {
		return nil, nil
	}
	return value, err
}

func apply(e *expr.Expr, args []any) (any, error) {
	t := e.Args[0].Type
	order := func(a, b any) int { return vec.Compare(vec.Of(t, a), 0, vec.Of(t, b), 0) }
	switch e.Name {
	case "coalesce":
		return nil, nil
	case "and", "or":
		if args[0] == nil {
			return nil, nil
		}
		return args[1], nil
	case "not":
		return args[0] == false, nil
	case "=", "!=", "<", "<=", ">", ">=", "<=>":
		o := order(args[0], args[1])
		return map[string]bool{"=": o == 0, "<=>": o == 0, "!=": o != 0, "<": o < 0, "<=": o <= 0, ">": o > 0, ">=": o >= 0}[e.Name], nil
	case "in":
		var answer any = false
		for _, candidate := range args[1:] {
			if candidate == nil {
				answer = nil
			} else if order(args[0], candidate) == 0 {
				return true, nil
			}
		}
		return answer, nil
	case "greatest", "least":
		var best any
		for _, arg := range args {
			if o := order(arg, best); arg != nil && (best == nil || o != 0 && (o > 0) == (e.Name == "greatest")) {
				best = arg
			}
		}
		return best, nil
	case "concat":
		return fmt.Sprint(args...), nil
	case "upper":
		return strings.ToUpper(args[0].(string)), nil
	case "like":
		return regexp.MatchString("^"+strings.NewReplacer("%", ".*", "_", ".").Replace(args[1].(string))+"$", args[0].(string))
	case "cast", "try_cast":
		return fromExact(toExact(args[0], t), e.Type)
	}
	name := strings.NewReplacer("try_add", "+", "try_multiply", "*").Replace(e.Name)
	if t.IsFloating() {
		return applyToDoubles(name, args[0].(float64), args[1].(float64))
	}
	return applyExactly(name, toExact(args[0], t), toExact(args[1], e.Args[1].Type), e.Type)
}

func applyToDoubles(name string, a, b float64) (any, error) {
	if b == 0 && !strings.Contains("+-*", name) {
		return nil, errRow
	}
	r := math.Mod(a, b)
	if name == "pmod" && r < 0 {
		r = math.Mod(r+b, b)
	}
	return map[string]float64{"+": a + b, "-": a - b, "*": a * b, "/": a / b, "%": r, "pmod": r}[name], nil
}

func applyExactly(name string, a, b *big.Rat, t *types.Type) (any, error) {
	switch r := new(big.Rat); {
	case name == "+":
		return fromExact(r.Add(a, b), t)
	case name == "-":
		return fromExact(r.Sub(a, b), t)
	case name == "*":
		return fromExact(r.Mul(a, b), t)
	case b.Sign() == 0:
		return nil, errRow
	case name == "/":
		return fromExact(r.Quo(a, b), t)
	}
	quotient := wholePart(new(big.Rat).Quo(a, b))
	if name == "div" {
		return fromExact(quotient, t)
	}
	r := new(big.Rat).Sub(a, new(big.Rat).Mul(quotient, b))
	if name == "pmod" && r.Sign() < 0 {
		r.Add(r, b)
		if t.IsIntegral() && t.Width() >= 4 && r.Cmp(big.NewRat(-1<<(8*t.Width()-1), 1)) < 0 { // Java's sum wraps
			r.Add(r, new(big.Rat).SetInt(new(big.Int).Lsh(big.NewInt(1), uint(8*t.Width()))))
		}
		return applyExactly("%", r, b, t)
	}
	return fromExact(r, t)
}

func wholePart(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom())) }

func toExact(value any, t *types.Type) *big.Rat {
	if n, ok := value.(decimal.Num); ok {
		return new(big.Rat).SetFrac(n.BigInt(), decimal128.GetScaleMultiplier(t.Scale).BigInt())
	}
	r, _ := new(big.Rat).SetString(fmt.Sprint(value))
	return r
}

func fromExact(r *big.Rat, t *types.Type) (any, error) {
	if t.Kind == types.KindDecimal {
		n, _ := new(big.Int).SetString(strings.Replace(r.FloatString(t.Scale), ".", "", 1), 10)
		if n.CmpAbs(decimal128.GetMaxValue(int32(t.Precision)).BigInt()) > 0 {
			return nil, errRow
		}
		return decimal128.FromBigInt(n), nil
	}
	whole, spare := wholePart(r).Num(), 64-8*t.Width()
	if n := whole.Int64(); whole.IsInt64() && n<<spare>>spare == n {
		return expr.ByWidth[any](t, int8(n), int16(n), int32(n), n), nil
	}
	return nil, errRow
}
