package types

import (
	"slices"
	"strings"
)

// digits is how many decimal digits the values of each integral type may have.
var digits = map[Kind]int{KindTinyInt: 3, KindSmallInt: 5, KindInt: 10, KindBigInt: 19}

// Widens reports whether to holds every value of from exactly.
func Widens(from, to *Type) bool { return converts(from, to, false) }

// Evolves is Widens that also lets a struct gain, lose and reorder fields.
func Evolves(from, to *Type) bool { return converts(from, to, true) }

func converts(from, to *Type, byName bool) bool {
	switch {
	case from.Equal(to) || from.Kind == KindNull:
		return true
	case from.IsIntegral() && to.IsIntegral():
		return from.Kind < to.Kind
	case from.IsIntegral() && to.Kind == KindDecimal:
		return digits[from.Kind] <= to.Precision-to.Scale
	case to.Kind == KindDouble:
		return from.Kind == KindFloat || from.IsIntegral() && from.Kind != KindBigInt
	case from.Kind != to.Kind:
		return false
	case to.Kind == KindDecimal:
		return from.Scale <= to.Scale && from.Precision-from.Scale <= to.Precision-to.Scale
	case to.Kind == KindStruct && byName:
		return !slices.ContainsFunc(to.Fields, func(field Field) bool {
			place := IndexOf(from.Fields, field.Name)
			return place >= 0 && !converts(from.Fields[place].Type, field.Type, true)
		})
	default:
		return to.IsNested() && slices.EqualFunc(Names(from.Fields), Names(to.Fields), strings.EqualFold) &&
			slices.EqualFunc(from.Children(), to.Children(), func(from, to *Type) bool { return converts(from, to, byName) })
	}
}
