package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Call is a function being bound. It keeps its first error, and a method that fails returns a NULL,
// so a binder reads straight through.
type Call struct {
	Env  Env
	Name string
	Args []*Expr
	Try  bool // a problem with a row gives NULL, not an error
	Err  error

	traits Trait // of the declaration
}

// Trying returns the binder of a function's try_ twin.
func Trying(bind Binder) Binder {
	return func(c *Call) *Expr {
		c.Try = true
		return bind(c)
	}
}

// Typed returns the binder of a function with fixed types, whose result is NULL where an argument is.
func Typed(result *types.Type, l Loop, params ...*types.Type) Binder {
	return func(c *Call) *Expr { return c.Want(params...).Strict(result, l) }
}

// Null returns the NULL of a type.
func Null(t *types.Type) *Expr { return Literal(t, nil) }

// IntLiteral returns an INT constant.
func IntLiteral(n int32) *Expr { return Literal(types.Int, n) }

// TextLiteral returns a STRING constant.
func TextLiteral(text string) *Expr { return Literal(types.String, text) }

func (c *Call) Fail(err error) *Expr {
	if c.Err == nil {
		c.Err = err
	}
	return Null(types.Null)
}

func (c *Call) Check(e *Expr, err error) *Expr {
	if err != nil {
		return c.Fail(err)
	}
	return e
}

// Mismatch fails with a subclass of DATATYPE_MISMATCH. The message continues a sentence that the call starts.
func (c *Call) Mismatch(subclass, format string, args ...any) *Expr {
	return c.Fail(fault.Script("DATATYPE_MISMATCH."+subclass, "%s %s", c, fmt.Sprintf(format, args...)))
}

// WrongType fails because argument i is not what the words say, such as "an array".
func (c *Call) WrongType(i int, wanted string) *Expr {
	return c.Mismatch("UNEXPECTED_INPUT_TYPE", "needs %s as argument %d, but %s is %s",
		wanted, i+1, Shorten(c.Args[i].String()), c.Args[i].Type.SQL())
}

// NotConstant fails in a function to which Spark gives an error class of its own for that.
func (c *Call) NotConstant(class, wanted string) *Expr {
	return c.Fail(fault.Script(class, "%s needs %s that is a constant", c, wanted))
}

// WrongCount fails because the function does not take so many arguments.
func (c *Call) WrongCount(wanted string) *Expr {
	return c.Fail(fault.Script("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s takes %s arguments, not %d",
		c.Name, wanted, len(c.Args)).WithHint("Write %s.", signature(c.Name, registry[c.Name].params)))
}

func (c *Call) String() string { return Shorten(NewCall(c.Name, types.Null, c.Args, nil).String()) }

// Call binds another function, for one that is defined by others.
func (c *Call) Call(name string, args ...*Expr) *Expr {
	if c.Err != nil {
		return Null(types.Null)
	}
	return c.Check(c.Env.Call(name, args...))
}

func (c *Call) Cast(e *Expr, t *types.Type) *Expr { return c.Check(c.Env.Cast(e, t)) }

// Optional gives the last parameters their defaults: with n arguments in all, the missing ones come from the end.
func (c *Call) Optional(n int, defaults ...*Expr) *Call {
	c.Args = append(c.Args, defaults[len(defaults)-(n-len(c.Args)):]...)
	return c
}

// Want casts each argument implicitly to its type. The last type serves all further arguments, and nil is any type.
func (c *Call) Want(params ...*types.Type) *Call {
	for i := range c.Args {
		if t := params[min(i, len(params)-1)]; t != nil {
			c.WantAt(i, t)
		}
	}
	return c
}

// WantAt leaves argument i as it is if it has one of the types, or else casts it implicitly to the first that it can.
// It returns the type that the argument then has.
func (c *Call) WantAt(i int, choices ...*types.Type) *types.Type {
	from := c.Args[i].Type
	if slices.ContainsFunc(choices, from.Equal) {
		return from
	}
	names := make([]string, len(choices))
	for k, t := range choices {
		if castsImplicitly(from, t) {
			c.Args[i] = c.Cast(c.Args[i], t)
			return t
		}
		names[k] = t.SQL()
	}
	c.WrongType(i, strings.Join(names, " or "))
	c.Args[i] = Null(choices[0])
	return choices[0]
}

// WantExactly fails unless argument i has the type t, or is a NULL.
func (c *Call) WantExactly(i int, t *types.Type) *Call {
	if given := c.Args[i].Type; given.Kind != types.KindNull && !given.Equal(t) {
		c.WrongType(i, t.SQL())
	}
	c.WantAt(i, t)
	return c
}

// WantNumber lets argument i keep any numeric type, and reads text as a DOUBLE.
func (c *Call) WantNumber(i int) *types.Type {
	if t := c.Args[i].Type; t.IsNumeric() {
		return t
	}
	return c.WantAt(i, types.Double)
}

// Unify casts the arguments at the given places, or all of them if none is given, to their common type.
func (c *Call) Unify(places ...int) *types.Type {
	if places == nil {
		places = EveryNth(0, 1, len(c.Args))
	}
	all, names := make([]*types.Type, len(places)), make([]string, len(places))
	for k, i := range places {
		all[k], names[k] = c.Args[i].Type, c.Args[i].Type.SQL()
	}
	common, ok := CommonType(all...)
	if !ok {
		subclass := "DATA_DIFF_TYPES"
		if infix[c.Name] {
			subclass = "BINARY_OP_DIFF_TYPES"
		}
		c.Mismatch(subclass, "mixes types that have no common type: %s", strings.Join(slices.Compact(names), ", "))
		common = types.Null
	}
	for _, i := range places {
		c.Args[i] = c.Cast(c.Args[i], common)
	}
	return common
}

// EveryNth returns from, from+step and so on, below end.
func EveryNth(from, step, end int) []int {
	places := []int{}
	for i := from; i < end; i += step {
		places = append(places, i)
	}
	return places
}

// WantOrdered fails if values of type t cannot be compared.
func (c *Call) WantOrdered(t *types.Type) {
	if !t.IsOrdered() {
		c.Mismatch("INVALID_ORDERING_TYPE", "cannot compare values of type %s", t.SQL())
	}
}

// LiteralValue returns the value of e if it is a literal of Go type T, and so not NULL.
func LiteralValue[T any](e *Expr) (value T, ok bool) {
	value, ok = e.Value.(T)
	return value, ok
}

// ConstantArg returns the value of argument i, which has to be a constant. It is not ok if it is NULL.
func ConstantArg[T any](c *Call, i int) (value T, ok bool) {
	switch arg := c.Args[i]; {
	case arg.Op == OpLiteral:
	case len(arg.Columns()) > 0 || arg.IsVolatile():
		c.Mismatch("NON_FOLDABLE_INPUT", "needs a constant as argument %d", i+1)
	default:
		computed, err := arg.Constant()
		c.Args[i] = c.Check(Literal(arg.Type, computed).Hidden(secretsOf(arg)), err)
	}
	return LiteralValue[T](c.Args[i])
}

// Returns makes the node of the call, with a kernel that evaluates the arguments itself.
func (c *Call) Returns(t *types.Type, kernel Kernel) *Expr {
	e := NewCall(c.Name, t, c.Args, kernel)
	e.Zone, e.traits, e.Volatile = c.Env.Zone, c.traits, c.traits&(Random|FollowsClock) != 0
	return e
}

// Cheap marks a new node whose kernel cannot fail and costs a few nanoseconds a row.
func Cheap(e *Expr) *Expr {
	e.cheap = true
	return e
}

type unboundLambda struct {
	names []string
	body  func(params []*Expr) (*Expr, error)
}

// Lambda returns the argument `names -> body` for Call. Once the function knows the types of the parameters,
// it calls body with a column for each name.
func Lambda(names []string, body func(params []*Expr) (*Expr, error)) *Expr {
	return &Expr{Op: OpLambda, Type: types.Null, lambda: &unboundLambda{names, body}}
}

func (e *Expr) IsUnbound() bool { return e.lambda != nil }

// LambdaArity returns how many parameters argument i has, or 0 if it is not a lambda.
func (c *Call) LambdaArity(i int) int {
	if !c.Args[i].IsUnbound() {
		return 0
	}
	return len(c.Args[i].lambda.names)
}

// BindLambda makes argument i an OpLambda with parameters of the given types, and returns the type of its body.
// An argument that is not a lambda is a body that ignores the parameters.
func (c *Call) BindLambda(i int, params ...*types.Type) *types.Type {
	body, ids := c.Args[i], make([]ColumnID, len(params))
	for k := range ids {
		ids[k] = NewColumnID()
	}
	if unbound := body.lambda; unbound != nil && len(unbound.names) != len(params) {
		body = c.Fail(fault.Script("INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH",
			"the lambda of %s has %d parameters, but needs %d", c.Name, len(unbound.names), len(params)))
	} else if unbound != nil {
		columns := make([]*Expr, len(params))
		for k, t := range params {
			columns[k] = Column(ids[k], unbound.names[k], t)
		}
		body = c.Check(unbound.body(columns))
	}
	c.Args[i] = &Expr{Op: OpLambda, Type: body.Type, Params: ids, Args: []*Expr{body}}
	return body.Type
}
