package analyzer

import (
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

var comparisons = []string{"=", "!=", "<", "<=", ">", ">=", "<=>", "in", "between"}

// padded returns the operands of a comparison as Spark compares a CHAR column: with other such columns and with
// constants, all are filled up to the longest.
func (b binder) padded(args []*expr.Expr) []*expr.Expr {
	width, chars := 0, false
	for _, arg := range args {
		text, isText := arg.Value.(string)
		if own := b.charLength(arg); own > 0 {
			width, chars = max(width, own), true
		} else if arg.Op != expr.OpLiteral || !isText && arg.Value != nil {
			return args
		}
		width = max(width, utf8.RuneCountInString(text))
	}
	if !chars {
		return args
	}
	return each.Map(args, func(arg *expr.Expr) *expr.Expr {
		return logical.Called("rpad", arg, expr.Literal(types.Int, int32(width)), expr.TextLiteral(" "))
	})
}

func (b binder) charLength(e *expr.Expr) int {
	for i := 0; e.Op == expr.OpColumn && e.Type.Kind == types.KindString && i < len(b.scopes); i++ {
		for _, column := range b.scopes[i] {
			if column.id == e.Column {
				return column.charLength
			}
		}
	}
	return 0
}
