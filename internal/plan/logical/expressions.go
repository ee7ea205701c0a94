package logical

import (
	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Called binds a call whose types are known to fit.
func Called(name string, args ...*expr.Expr) *expr.Expr {
	e, err := expr.Env{}.Call(name, args...)
	if err != nil {
		panic(err)
	}
	return e
}

// AllOf returns the conjunction of some conditions, or nil for none.
func AllOf(conditions []*expr.Expr) *expr.Expr {
	if len(conditions) == 0 {
		return nil
	}
	return expr.And(conditions)
}

// Substitute replaces each reference in e to a column that has a definition.
func Substitute(e *expr.Expr, definitions map[expr.ColumnID]*expr.Expr) *expr.Expr {
	return e.Replace(func(node *expr.Expr) *expr.Expr {
		if node.Op != expr.OpColumn {
			return nil
		}
		return definitions[node.Column]
	})
}

// IsFree reports whether e only picks a value, so that nothing is lost by repeating it.
func IsFree(e *expr.Expr) bool {
	return e.Op == expr.OpColumn || e.Op == expr.OpLiteral || e.Calls(".") && IsFree(e.Args[0])
}

// WholeConstant returns the value of an integer literal.
func WholeConstant(e *expr.Expr) (int64, bool) {
	if e.Op != expr.OpLiteral || !e.Type.IsIntegral() {
		return 0, false
	}
	wide, err := expr.Env{}.Cast(e, types.BigInt)
	if err != nil {
		return 0, false
	}
	value, ok := wide.Value.(int64)
	return value, ok
}

// LongestSpan returns the most microseconds that a constant interval, or the text of one, can stand for.
func LongestSpan(e *expr.Expr) (int64, bool) {
	const month = 31*datetime.Day + datetime.Hour // in which the clocks go back
	switch value := e.Value.(type) {
	case string:
		span, ok := datetime.ParseSpan(value)
		return int64(span.Months)*month + span.Micros, ok
	case int32:
		return int64(value) * month, e.Type.IsInterval()
	case int64:
		return value, e.Type.IsInterval()
	default:
		return 0, false
	}
}

// IsLarge marks the expressions that rewrites stop building on, so that none grows without bound.
func IsLarge(e *expr.Expr) bool {
	const mostNodes = 1000
	size := 0
	return e.Any(func(*expr.Expr) bool { size++; return size > mostNodes })
}
