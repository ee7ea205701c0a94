package analyzer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// fallback binds a name of ORDER BY or HAVING that is ambiguous where it is first found, or there lacks the field or
// the element that is taken of it. As in Spark, it is then looked for in the later scopes. The result may be nil.
func (b binder) fallback(node unresolved.Expr, err error) *expr.Expr {
	classes := []string{"AMBIGUOUS_REFERENCE", "INVALID_EXTRACT_BASE_FIELD_TYPE", "FIELD_NOT_FOUND"}
	if problem := fault.As(err); b.clause != "ORDER BY" && b.clause != "HAVING" || len(b.scopes) < 2 ||
		problem == nil || !slices.Contains(classes, problem.Class) || !isPath(node) {
		return nil
	}
	b.outer = nil
	for _, later := range b.scopes[1:] {
		if e, err := b.in(b.clause, later).bindNode(node); err == nil {
			return e
		}
	}
	return nil
}

// isPath reports whether node is a name, or a part of what a name holds.
func isPath(node unresolved.Expr) bool {
	switch node := node.(type) {
	case *unresolved.Field:
		return isPath(node.Value)
	case *unresolved.Call:
		return node.Name == "[]" && isPath(node.Args[0])
	default:
		_, ok := node.(*unresolved.Name)
		return ok
	}
}
