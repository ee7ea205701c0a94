// Package udf binds users' Go functions as expressions.
package udf

import (
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Binder binds a call. Its env casts the arguments.
type Binder func(env expr.Env, args []*expr.Expr) (*expr.Expr, error)

// body computes a call for a chunk, from the values of its arguments.
type body func(in *expr.Rows, args []*vec.Vector) (*vec.Vector, error)

// newCall returns a call whose errors and panics name it. It is volatile, so no rewrite repeats, moves or folds it.
func newCall(name string, result *types.Type, args []*expr.Expr, compute body) *expr.Expr {
	e := expr.NewCall(name, result, args, func(in *expr.Rows, args []*expr.Expr) (_ *vec.Vector, err error) {
		values := make([]*vec.Vector, len(args))
		for i, arg := range args {
			if values[i], err = arg.Eval(in); err != nil {
				return nil, err
			}
		}
		var out *vec.Vector
		if err = Guard(func() (err error) { out, err = compute(in, values); return err }); err != nil {
			return nil, fault.Data("FAILED_EXECUTE_UDF", "the function %s failed: %w", name, err)
		}
		return out, nil
	})
	e.Volatile = true
	return e
}

// Guard runs a user's code, and turns a panic into an error that gives the line.
func Guard(run func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *fault.Error:
			err = cause
		default:
			err = panicked{cause, panicPlace()}
		}
	}()
	return run()
}

func checkArity(name string, wanted int, variadic bool, given int) error {
	if given == wanted || variadic && given > wanted {
		return nil
	}
	count := strconv.Itoa(wanted)
	if variadic {
		count = "at least " + count
	}
	return fault.Script("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s takes %s arguments, not %d", name, count, given)
}

// castArgument casts argument i as INSERT would.
func castArgument(env expr.Env, name string, i int, arg *expr.Expr, to *types.Type) (*expr.Expr, error) {
	cast, err := env.Assign(arg, to, "")
	if err != nil {
		return nil, fault.Script("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "%s needs %s as argument %d, not %s",
			name, to.SQL(), i+1, arg.Type.SQL()).WithHint("Cast the argument, or change the function's parameter.")
	}
	return cast, nil
}
