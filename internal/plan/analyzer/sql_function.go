package analyzer

import (
	"slices"
	"strings"
	"unicode"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// A function that is written in SQL is inlined, so the optimizer and a checkpoint see only its body.

// These bound what one call grows to, since functions that each call the last twice would double it without end.
const (
	maxInlinedCalls = 10_000
	maxInlinedNodes = 100_000
)

// invocation is a call whose body is being analysed.
type invocation struct {
	function  *unresolved.CreateFunction
	arguments []*expr.Expr
	caller    *invocation
	calls     *int // so far, under the outermost call
}

// inside returns the analyzer of a function's body, which sees no name of the query that calls it.
func (a Analyzer) inside(f *unresolved.CreateFunction) (Analyzer, error) {
	call := &invocation{function: f, caller: a.invocation, calls: new(int)}
	for caller := a.invocation; caller != nil; caller = caller.caller {
		if call.calls = caller.calls; caller.function == f {
			return a, fault.Script("USER_DEFINED_FUNCTIONS.CYCLIC_FUNCTION_REFERENCE", "the function %s calls itself", quoted(f.Name))
		}
	}
	if *call.calls++; *call.calls > maxInlinedCalls {
		return a, fault.Script(tooComplex, "one call of a function leads to more than %d others", maxInlinedCalls)
	}
	return Analyzer{Env: a.Env, Catalog: a.Catalog, Functions: a.Functions, Variable: a.Variable, invocation: call}, nil
}

// invoke binds the arguments of a call, and returns the analyzer of its body.
func (b binder) invoke(f *unresolved.CreateFunction, c *unresolved.Call) (Analyzer, error) {
	if c.Distinct || c.Filter != nil || c.IgnoreNulls || c.WithinGroup != nil || c.Over != nil {
		return Analyzer{}, fault.Script(unsupportedSyntax, "%s is not an aggregate, so it takes only arguments", f.Name)
	}
	nodes, err := arranged(c, f.Parameters)
	if err != nil {
		return Analyzer{}, err
	}
	body, err := b.inside(f)
	if err != nil {
		return body, err
	}
	args := make([]*expr.Expr, len(nodes))
	for i, node := range nodes {
		if node == nil {
			args[i], err = body.binder("DEFAULT").bind(f.Parameters[i].Default)
		} else {
			args[i], err = b.bind(node)
		}
		if err == nil {
			args[i], err = b.Env.Cast(args[i], f.Parameters[i].Type)
		}
		if err != nil {
			return body, err
		}
	}
	body.invocation.arguments = args
	return body, nil
}

func (b binder) sqlCall(f *unresolved.CreateFunction, c *unresolved.Call) (*expr.Expr, error) {
	if f.Query != nil {
		return nil, fault.Script("NOT_A_SCALAR_FUNCTION", "%s is a table function", quoted(f.Name)).WithHint("Call it in FROM.")
	}
	body, err := b.invoke(f, c)
	if err != nil {
		return nil, err
	}
	e, err := b.inlined(body, 0)
	if size := 0; err == nil && e.Any(func(*expr.Expr) bool { size++; return size > maxInlinedNodes }) {
		return nil, fault.Script(tooComplex, "the call of %s grows to more than %d terms", quoted(f.Name), maxInlinedNodes).
			WithHint("Give its arguments aliases in a subquery.")
	}
	return e, err
}

// inlined binds a scalar body. Each volatile argument from the given place on becomes the parameter of a lambda, to run once.
func (b binder) inlined(body Analyzer, from int) (*expr.Expr, error) {
	f, args := body.invocation.function, body.invocation.arguments
	if i := slices.IndexFunc(args[from:], (*expr.Expr).IsRandom); i >= 0 {
		one, err := b.Env.Call("array", args[from+i])
		if err != nil {
			return nil, err
		}
		b.joinsSubqueries = false
		results, err := b.Env.Call("transform", one, expr.Lambda([]string{f.Parameters[from+i].Name}, func(params []*expr.Expr) (*expr.Expr, error) {
			args[from+i] = params[0]
			return b.inlined(body, from+i+1)
		}))
		if err != nil {
			return nil, err
		}
		return b.Env.Call("[]", results, expr.IntLiteral(0))
	}
	inner := body.binder("a function's body")
	inner.joinsSubqueries = b.joinsSubqueries && b.params == nil
	e, err := inner.bind(f.Value)
	for node, analysed := range inner.subqueries { // the caller's clause has to join them
		b.subqueries[new(*node)] = analysed
	}
	if err != nil || f.Type == nil {
		return e, err
	}
	return b.Env.Cast(e, f.Type)
}

func (a Analyzer) sqlTableCall(f *unresolved.CreateFunction, function *unresolved.TableFunction, alias *unresolved.Aliased) (*Relation, error) {
	if f.Query == nil {
		return nil, mistake(function.Pos, "NOT_A_TABLE_FUNCTION", "%s is a scalar function", quoted(f.Name))
	}
	body, err := a.binder("FROM").invoke(f, function.Call)
	if err != nil {
		return nil, fault.Locate(err, function.Pos)
	}
	if function.Ordinality || slices.ContainsFunc(body.invocation.arguments, (*expr.Expr).IsRandom) {
		return nil, unsupported(function.Pos, "WITH ORDINALITY, or a random argument, for a table function in SQL")
	}
	r, err := body.returnedTable()
	if err == nil && alias.Columns != nil {
		r, err = r.Renamed(alias.Columns)
	}
	if err != nil {
		return nil, err
	}
	if alias.Name == "" {
		return r.As(f.Name), nil
	}
	return r.As(alias.Name), nil
}

func (a Analyzer) returnedTable() (*Relation, error) {
	f := a.invocation.function
	r, err := a.Analyze(f.Query)
	if err != nil {
		return nil, err
	}
	if f.Columns == nil {
		return r.fresh(), nil
	}
	if len(f.Columns) != len(r.columns) {
		return nil, fault.Script("USER_DEFINED_FUNCTIONS.RETURN_COLUMN_COUNT_MISMATCH", "%s declares %d columns, but its query has %d",
			quoted(f.Name), len(f.Columns), len(r.columns))
	}
	node, err := a.widen(r.Node, each.Map(f.Columns, func(c unresolved.Parameter) *types.Type { return c.Type }))
	if err != nil {
		return nil, err
	}
	return relationOf(node).Renamed(each.Map(f.Columns, func(c unresolved.Parameter) string { return c.Name }))
}

// CheckFunction finds the mistakes in a definition, which is already among the Functions.
func (a Analyzer) CheckFunction(f *unresolved.CreateFunction) error {
	body, err := a.inside(f)
	if err != nil {
		return err
	}
	var args []*expr.Expr
	for _, parameter := range f.Parameters {
		if parameter.Default != nil {
			if _, err := body.binder("DEFAULT").bind(&unresolved.Cast{At: f.At, Value: parameter.Default, Type: parameter.Type}); err != nil {
				return err
			}
		}
		if f.Query == nil {
			args = append(args, logical.NewColumn(parameter.Name, parameter.Type).Ref())
		} else if parameter.Type.IsIntegral() { // a constant, as range and LIMIT need
			one, _ := a.Env.Cast(expr.IntLiteral(1), parameter.Type)
			args = append(args, one)
		} else {
			args = append(args, expr.Null(parameter.Type))
		}
	}
	if body.invocation.arguments = args; f.Query != nil {
		_, err = body.returnedTable()
		return err
	}
	_, err = a.selection(oneRow()).inlined(body, 0)
	return err
}

// declaredName resolves a name that is no column: a parameter of the function at hand, or else a variable. It may be neither.
func (a Analyzer) declaredName(parts []string) (e *expr.Expr, err error) {
	var fields []string
	under := func(find func(string) *expr.Expr, qualifier ...string) {
		if n := len(qualifier); e == nil && len(parts) > n && slices.EqualFunc(parts[:n], qualifier, strings.EqualFold) {
			e, fields = find(parts[n]), parts[n+1:]
		}
	}
	if call := a.invocation; call != nil {
		under(call.argument, call.function.Name)
		under(call.argument)
	}
	if a.Variable != nil {
		under(a.Variable, "system", "session")
		under(a.Variable, "session")
		under(a.Variable)
	}
	for i := 0; e != nil && err == nil && i < len(fields); i++ {
		e, err = a.Env.Field(e, fields[i])
	}
	return e, err
}

func (a Analyzer) isDeclared(name *unresolved.Name) bool {
	e, _ := a.declaredName(name.Parts)
	return e != nil
}

func (call *invocation) argument(name string) *expr.Expr {
	for i, argument := range call.arguments {
		if strings.EqualFold(call.function.Parameters[i].Name, name) {
			return argument
		}
	}
	return nil
}

// Constant returns the value of an expression that reads no row.
func (a Analyzer) Constant(node unresolved.Expr) (*unresolved.Constant, error) {
	e, err := a.binder("a constant").bind(node)
	if err != nil {
		return nil, err
	}
	if e.Any(func(e *expr.Expr) bool { return e.Volatile || e.IsClock() || e.Op == expr.OpCall && e.Value != nil }) {
		return nil, mistake(node.Position(), "NOT_A_CONSTANT_STRING.NOT_CONSTANT", "a constant is needed here").
			WithHint("Put the value in a variable first.")
	}
	value, err := e.Constant()
	return &unresolved.Constant{At: unresolved.At{Pos: node.Position()}, Type: e.Type, Value: value, Secret: e.Secret}, err
}

// IsSyntax reports whether the parser itself makes calls of a name, so that a user's function would change what operators mean.
func IsSyntax(name string) bool {
	return slices.Contains(strings.Fields("and or not in between like ilike rlike case struct concat div negative positive isnull isnotnull"), name) ||
		!strings.ContainsFunc(name, unicode.IsLetter)
}
